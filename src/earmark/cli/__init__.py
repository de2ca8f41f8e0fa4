"""The `earmark` command. Each subcommand is a module whose `run` takes a verb's options, calls it and prints."""

import atexit
import errno
import gc
import glob
import io
import logging
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from earmark.core.errors import EarmarkError

COMMANDS: dict[str, str] = {
    "demo": "Find the sounds in a short example, and draw them.",
    "detect": "Find sound events in recordings.",
    "listen": "Find sound events in live audio.",
    "review": "Label recordings, or correct detections, in the browser.",
    "report": "Make the review page as one file, to send to somebody.",
    "summary": "Count events per recorded hour, by site, date or hour.",
    "boxes": "Turn any model's frame scores into bounding boxes.",
    "evaluate": "Measure scores or events against the truth.",
    "tune": "Choose post-processing and thresholds for a model's scores.",
    "train": "Train a model on labelled audio.",
    "check": "Say what is wrong with a data set.",
    "synth": "Mix labelled soundscapes from isolated sounds.",
    "convert": "Convert events between formats, or cut them out as clips.",
    "models": "List the named models.",
    "import": "Make a model from a published checkpoint.",
    "export": "Save a model as ONNX.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. What the user can put right ends in one short message, not a traceback."""
    app = App(
        name="earmark",
        help="Sound event detection: what sounded, and when.",
        default_parameter=Parameter(negative=()),
        result_action="return_none",
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        module = "import_checkpoint" if name == "import" else name
        app.command(f"earmark.cli.{module}:run", name=name, help=summary, sort_key=position)

    if arguments is None:
        # Sweeping torch's and numba's objects for garbage, on import and at exit, takes longer than a small job does.
        gc.set_threshold(20_000, 100)
        atexit.register(gc.freeze)
        arguments = expand_wildcards(sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):  # text has the same bytes in a pipe as in a file, on every system
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    log, handler = logging.getLogger("earmark"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        app(arguments)
        sys.stdout.flush()
    except (EarmarkError, OSError, MemoryError) as error:
        if _reader_has_left(error):
            # It (`head`, say) has all it wants. Keep the flush at exit from failing again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return
        cause = "there is not enough memory for this input" if isinstance(error, MemoryError) else error
        print(f"earmark: {cause}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(handler)


def expand_wildcards(arguments: Sequence[str]) -> list[str]:
    """What Windows' shells leave to the program. Only `*` and `?` count, as no file there has them in its name."""
    expanded = []
    for argument in arguments:
        pattern = argument.replace("[", "[[]")
        matches = glob.glob(pattern) if "*" in argument or "?" in argument else []  # noqa: PTH207 (may be absolute)
        expanded += sorted(matches) or [argument]
    return expanded


def _reader_has_left(error: Exception) -> bool:
    if os.name == "nt" and isinstance(error, OSError) and (error.errno, error.filename) == (errno.EINVAL, None):
        try:  # Windows gives this number to a closed pipe and to much else, so only another write can tell
            os.write(sys.stdout.fileno(), b"\n")
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)
