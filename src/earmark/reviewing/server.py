"""Serving the page to this machine's user, and to nobody else."""

import logging
import secrets
import socket
import time
import webbrowser
from contextlib import AbstractContextManager, ExitStack, suppress
from threading import Thread

import uvicorn
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from earmark.core.errors import EarmarkError
from earmark.reviewing.routes import application
from earmark.reviewing.workspace import Workspace

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Content-Security-Policy", "frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]


class ReviewServer(AbstractContextManager["ReviewServer"]):
    """What `earmark.review` returns. As a context manager, it closes itself.

    Examples
    --------
    >>> with earmark.review("recordings/", output="labels.csv", no_browser=True, wait=False) as server:
    ...     print(server.address)
    """

    address: str
    """Of the page, with the token that every request needs."""

    def __init__(self, workspace: AbstractContextManager[Workspace], port: int, *, browser: bool, wait: bool) -> None:
        with ExitStack() as stack:
            listener = stack.enter_context(_listen(port))
            port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
            self.address = f"http://{_LOOPBACK}:{port}/?token={token}"
            guarded = _Guard(application(stack.enter_context(workspace)), port, token)
            self._server = uvicorn.Server(
                uvicorn.Config(guarded, headers=_HEADERS, log_config=None, access_log=False, lifespan="off", ws="none")
            )
            self._thread = Thread(target=self._server.run, args=[[listener]], daemon=True)
            self._thread.start()
            self._resources = stack.pop_all()
        # A warning, since Python prints those unless told otherwise, and nobody gets in without this line.
        log.warning("The page is at %s%s", self.address, "\nEvery change is saved at once. Ctrl-C stops." * wait)
        with ExitStack() as stack:
            if wait:
                stack.enter_context(self)
                stack.enter_context(suppress(KeyboardInterrupt))
            if browser:
                webbrowser.open(self.address)
            while wait and self._thread.is_alive():
                time.sleep(0.5)

    def close(self) -> None:
        """Finish any save that is under way, and stop serving.

        Examples
        --------
        >>> earmark.review("recordings/", output="labels.csv", no_browser=True, wait=False).close()
        """
        self._server.should_exit = True
        self._thread.join()
        self._resources.close()

    def __exit__(self, *_: object) -> None:
        self.close()


class _Guard:
    """The token keeps out other users of the machine. `Host` and `Origin` keep out the sites in a browser."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (_LOOPBACK, "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        host = request.headers.get("host")
        is_ours = host in self._hosts and request.headers.get("origin") in (None, f"http://{host}")
        if is_ours and secrets.compare_digest(request.query_params.get("token", "").encode(), self._token):
            await self._app(scope, receive, send)
        else:
            await PlainTextResponse("Open the address that `earmark review` printed.", 403)(scope, receive, send)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise EarmarkError(f"port {port} cannot be used ({error}): choose another, or leave --port out") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short answer waits 40 ms for more
    return listener
