"""One run at a time on an output."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike, hidden_beside, is_stream

_LOCK = ".earmark-lock"


@contextmanager
def held(output: PathLike | None, *, is_folder: bool = False) -> Iterator[None]:
    """Refuse other runs this output. The system holds the lock, and drops it when a run is killed."""
    if output is None or is_stream(Path(output)):
        yield
        return
    import filelock

    path = Path(output, _LOCK) if is_folder else hidden_beside(output, _LOCK)
    with ExitStack() as stack:
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                stack.callback(_tidy, folder)
        try:
            with suppress(NotImplementedError):  # some network drives have no locks
                stack.enter_context(filelock.FileLock(path, timeout=0))
        except filelock.Timeout:
            raise EarmarkError(f"another run is writing {output}: wait for it, or choose another name") from None
        stack.callback(_tidy, path)
        yield


def _tidy(path: Path) -> None:
    """A folder stays if anything was written in it."""
    with suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()
