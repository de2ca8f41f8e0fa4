"""Each job through the shell, through Python and by its peer, on a small input, a usual one and one ten times that.

The shell's time is a whole process. Python's and the peer's are of warm calls in a process of their own, whose peak
memory includes its libraries and inputs. A peer gets `PEER_SECONDS` for each input, and is spared one that it could
hardly finish in that time.
"""

import json
import logging
import os
import resource
import shutil
import signal
import sys
from contextlib import chdir
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs import JOBS
from benchmarks.timing import mebibytes_of, print_table, python, seconds_of, short

PEER_SECONDS = 10
PEER_BYTES = 12 << 30
HEADER = "Job", "Input", "Shell (s)", "Peak (MiB)", "Python (s)", "Peak (MiB)", "Growth", "Peer", "(s)", "Times faster"


def run(options):
    jobs = [job for job in JOBS if options.only in f"{job.title}: {job.shape.title}"]
    with TemporaryDirectory() as temporary:
        (root := (options.folder or Path(temporary)).resolve()).mkdir(exist_ok=True)
        print_table(HEADER, (_row(job, root) for job in jobs))


def _row(job, root):
    # A child's peak memory starts at its parent's, so this process must stay small.
    python("-m", "benchmarks.doors", JOBS.index(job), "fill", root)
    folders = [_folder(job.shape, amount, root) for amount in job.shape.amounts]
    shell = [_in_shell(job.shell, *own) for own in zip(folders, job.shape.amounts, strict=True)] if job.shell else []
    ours, theirs = _in_python(job, "python", root), _in_python(job, "peer", root) if job.peer else []
    amounts = " / ".join(f"{amount:,}" if isinstance(amount, int) else amount for amount in job.shape.amounts)
    scales = isinstance(job.shape.amounts[0], int)
    return (
        job.title,
        f"{amounts} {job.shape.title}".strip(),
        *_times_and_peaks(shell),
        *_times_and_peaks(ours),
        f"{ours[2][0] / ours[1][0]:.1f}" if scales else "",
        job.peer[0] if theirs else "",
        " / ".join(own if isinstance(own, str) else short(own) for own, _ in theirs),
        " / ".join(_ratio(peer, own) for (peer, _), (own, _) in zip(theirs, ours, strict=False)),
    )


def _times_and_peaks(runs):
    return " / ".join(short(own[0]) for own in runs), " / ".join(f"{own[1]:,.0f}" for own in runs)


def _ratio(peer, own):
    return "–" if peer == "fails" else f">{short(PEER_SECONDS / own)}" if isinstance(peer, str) else short(peer / own)


def _folder(shape, amount, root):
    return root / sha256(f"{shape.title} {amount}".encode()).hexdigest()[:12]


def _fill(shape, root):
    for amount in shape.amounts:
        if not (folder := _folder(shape, amount, root)).exists():
            (draft := folder.with_suffix(".draft")).mkdir()
            with chdir(draft):
                shape.fill(amount)
            draft.rename(folder)


def _remove_results(folder):
    for path in folder.glob("out*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _in_shell(template, folder, amount):
    command, _, stdin = template.format(amount=amount, tenth=isinstance(amount, int) and amount // 10).partition(" < ")
    _remove_results(folder)
    browser = "sh -c 'kill $PPID' %s"  # `review` opens it once it serves, and is then stopped
    return python("-m", "earmark", *command.split(), cwd=folder, stdin=stdin and folder / stdin, BROWSER=browser)


def _in_python(job, side, root):
    """Seconds and peak memory for each amount. A peer that is not installed has none."""
    child = python("-m", "benchmarks.doors", JOBS.index(job), side, root, check=side == "python")
    runs = [json.loads(line) for line in child.printed.splitlines() if line.startswith("[")]
    if child.failure is None or "ModuleNotFoundError" in child.failure:
        return runs
    return [*runs, ("fails" if "Traceback" in child.failure else f">{PEER_SECONDS}", None)]


def _measure(job, side, root):
    """In the child. The amounts rise, so the peak so far is that of the latest."""
    logging.disable()
    if is_peer := side == "peer":
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_BYTES, PEER_BYTES))
    for index, amount in enumerate(job.shape.amounts):
        os.chdir(_folder(job.shape, amount, root))
        work, times = (job.peer[1] if is_peer else job.python)(amount), []
        while len(times) < 1 + (not index) or (len(times) < 5 and sum(times) < 1):
            _remove_results(Path())
            signal.alarm(PEER_SECONDS * is_peer)
            times.append(seconds_of(work))
            signal.alarm(0)
        _remove_results(Path())
        print(json.dumps([min(times), mebibytes_of(resource.getrusage(resource.RUSAGE_SELF))]), flush=True)
        if is_peer and min(times) > PEER_SECONDS / 5:
            break


if __name__ == "__main__":
    job, side, root = JOBS[int(sys.argv[1])], sys.argv[2], Path(sys.argv[3])
    _fill(job.shape, root) if side == "fill" else _measure(job, side, root)
