"""Clocks, child processes and Markdown tables."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from threading import Timer
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Process(NamedTuple):
    seconds: float
    mebibytes: float
    printed: str
    failure: str | None


def seconds_of(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fastest(works, repeats, warm_up=1):
    """Each work's best time. They take turns, so that a slow spell of the machine hits all alike."""
    rounds = [[seconds_of(work) for work in works] for _ in range(warm_up + repeats)]
    return [min(times) for times in zip(*rounds[warm_up:], strict=True)]


def mebibytes_of(usage):
    return usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def python(*arguments, cwd=None, stdin=None, limit=3600, check=True, **variables):
    """Run one Python process, for `limit` seconds at most. Reading its peak memory takes Linux or macOS."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths} | variables
    with TemporaryFile() as out, TemporaryFile() as errors, Path(stdin or os.devnull).open("rb") as given:
        start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdin=given, stdout=out, stderr=errors, cwd=cwd, env=environment) as child:
            timer = Timer(limit, child.kill)
            timer.start()
            _, status, usage = os.wait4(child.pid, 0)
            timer.cancel()
        seconds = time.perf_counter() - start
        out.seek(0), errors.seek(0)
        failure = errors.read().decode() if status else None
        if check and status:
            sys.exit(f"{command} failed:\n{failure}")
        return Process(seconds, mebibytes_of(usage), out.read(1 << 16).decode(errors="replace"), failure)


def short(number):
    """Two or three significant digits, and no exponent.

    >>> [short(number) for number in (0.01234, 1.234, 12.34, 1234.5)]
    ['0.012', '1.2', '12', '1,234']
    """
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}" if number >= 1e-4 else f"{number:.5f}"


def print_table(header, rows):
    """Each row appears as soon as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
