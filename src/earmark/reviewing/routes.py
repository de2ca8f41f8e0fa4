"""What the page can ask of the server. A recording is asked for by its number, so no request names a file."""

from typing import Annotated

from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_SECONDS
from earmark.reviewing.excerpts import Stretch
from earmark.reviewing.label_file import StaleError
from earmark.reviewing.template import render
from earmark.reviewing.workspace import Workspace

_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_Rows = list[tuple[str | FiniteFloat | None, ...]]
_BYTES = "application/octet-stream"
_STATUS = {StaleError: 409, ValidationError: 400, EarmarkError: 422, OSError: 507}


class _Place(BaseModel):
    recording: int
    start: _Seconds
    stop: _Seconds


class _Change(BaseModel):
    version: str
    remove: _Rows
    add: _Rows


def application(workspace: Workspace) -> Starlette:
    labels = workspace.labels
    html = render(title=labels.path.name, data=workspace.data, left_out=workspace.left_out, served=True)

    def stretch_of(request: Request) -> Stretch:
        place = _Place.model_validate(dict(request.query_params))
        if not 0 <= place.recording < len(workspace.data["names"]):
            raise HTTPException(404, "There is no such recording")
        return Stretch(place.recording, place.start, place.stop)

    def sound(request: Request) -> Response:
        samples, rate = workspace.sounds.read(*stretch_of(request))
        return Response(samples.astype("<f4").tobytes(), headers={"Sample-Rate": str(rate)}, media_type=_BYTES)

    def curves(request: Request) -> Response:
        classes = request.query_params.getlist("class")
        return JSONResponse(workspace.curves.of(stretch_of(request), classes) if workspace.curves else [])

    def decisions(request: Request) -> Response:
        if request.query_params.get("known") == labels.current_version():
            return Response(status_code=204)
        return JSONResponse(labels.read()._asdict())

    async def change(request: Request) -> Response:
        given = _Change.model_validate_json(await request.body())
        return JSONResponse(await run_in_threadpool(labels.change, given.version, given.remove, given.add))

    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(html)),
            Route("/boxes", lambda _: Response(workspace.columns, media_type=_BYTES)),
            Route("/sound", sound),
            Route("/curves", curves),
            Route("/decisions", decisions),
            Route("/decisions", change, methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys(_STATUS, _explain),
    )


def _explain(_: Request, error: Exception) -> Response:
    status = next(status for kind, status in _STATUS.items() if isinstance(error, kind))
    return PlainTextResponse(str(error).encode(errors="backslashreplace"), status)
