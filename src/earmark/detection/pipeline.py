"""Many recordings in one flow: threads decode ahead, and the network takes windows across files without a pause."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from earmark.audio.decoder import CutShortError
from earmark.audio.samples import Downmix
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError
from earmark.core.events import Events
from earmark.detection.recording import Cut, Member, Outcome, Recording, Task, box_together
from earmark.detection.sources import Source, opened

FILES_AHEAD = 4
BOXING_SCORES, BOXING_SECONDS = 1 << 16, 0.1
"""Scores are boxed once there are this many, or a finished recording has waited this long."""


class _Step(NamedTuple):
    recording: Recording
    cut: Cut


class _Failure(NamedTuple):
    name: str
    error: EarmarkError


_Item = _Step | _Failure


def run(
    members: Sequence[Member],
    task: Task,
    sources: Mapping[str, Source],
    advance: Callable[[float], None] = lambda seconds: None,
) -> Iterator[Outcome]:
    """Each source's outcome, in order. `advance` is told of every stretch of audio that is done."""
    with closing(_decoded_ahead(_steps(name, source, members, task) for name, source in sources.items())) as decoded:
        yield from _boxed(_blended(decoded, members, advance), task)


def _blended(decoded: Iterator[_Item], members: Sequence[Member], advance: Callable[[float], None]) -> Iterator[_Item]:
    """Each step, once its recording has the scores of its windows."""
    steps, *copies = _tee(decoded, len(members) + 1)
    scored = [member.scorer.score(_windows(copies[index], index)) for index, member in enumerate(members)]
    for step in steps:
        if isinstance(step, _Step):
            recording, cut = step
            before, pairs = recording.seconds, zip(scored, cut.windows, strict=True)
            recording.blend(cut, [list(islice(scores, len(windows))) for scores, windows in pairs])
            advance(recording.seconds - before)
        yield step


def _boxed(steps: Iterable[_Item], task: Task) -> Iterator[Outcome]:
    """Boxing has a fixed cost per call, so short recordings are saved up and boxed together."""
    short: list[Recording] = []
    backlog, due = 0, 0.0
    for ended in _streamed(steps):
        if isinstance(ended, Recording):
            backlog, due = backlog + ended.backlog, due if short else monotonic() + BOXING_SECONDS
            short.append(ended)
        if isinstance(ended, tuple) or backlog >= BOXING_SCORES or monotonic() >= due:
            yield from box_together(short, task)
            short, backlog = [], 0
        if isinstance(ended, tuple):
            yield ended
    yield from box_together(short, task)


def _streamed(steps: Iterable[_Item]) -> Iterator[Recording | Outcome | None]:
    """What each step ends: a short recording yet to be boxed, a long or bad one with its outcome, or nothing."""
    found: list[Events] = []
    for step in steps:
        if isinstance(step, _Failure):
            yield step
            found = []
        elif step.recording.is_whole:
            yield step.recording
        elif step.cut.last:
            yield step.recording.name, step.recording.result(Events.join([*found, step.recording.box()]))
            found = []
        else:
            if step.recording.backlog >= BOXING_SCORES:
                found.append(step.recording.box())
            yield None


def _steps(name: str, source: Source, members: Sequence[Member], task: Task) -> Iterator[_Item]:
    recording, to_mono = None, Downmix(task.channel, source if isinstance(source, Path) else name)
    try:
        with opened(source) as decoder:
            for block in filter(len, decoder.blocks(0, decoder.info.samples)):
                recording = recording or Recording(name, decoder.info.sample_rate, members, task)
                if any((cut := recording.cut(to_mono(block))).windows):
                    yield _Step(recording, cut)
    except EarmarkError as error:
        fault = EarmarkError(str(error))  # without the traceback, which holds on to audio
        if recording is None or not isinstance(error, CutShortError):
            yield _Failure(name, fault)
            return
        recording.fault = fault
    assert recording is not None
    yield _Step(recording, recording.cut(None))


def _decoded_ahead(recordings: Iterator[Iterator[_Item]]) -> Generator[_Item]:
    """The steps of one recording after another. The next few recordings each have one step in the making."""
    with ThreadPoolExecutor(FILES_AHEAD, "earmark-decoder") as pool:
        waiting = deque((steps, pool.submit(next, steps)) for steps in islice(recordings, FILES_AHEAD))
        while waiting:
            steps, coming = waiting.popleft()
            step = coming.result()
            if isinstance(step, _Failure) or step.cut.last:
                waiting.extend((later, pool.submit(next, later)) for later in islice(recordings, 1))
            else:
                waiting.appendleft((steps, pool.submit(next, steps)))
            yield step


def _tee(steps: Iterator[_Item], count: int) -> list[Iterator[_Item]]:
    """`itertools.tee` frees items only by the dozen, and each of these holds megabytes."""
    queues: list[deque[_Item]] = [deque() for _ in range(count)]

    def copy(queue: deque[_Item]) -> Iterator[_Item]:
        while True:
            if not queue:
                if (step := next(steps, None)) is None:
                    return
                for each in queues:
                    each.append(step)
            yield queue.popleft()

    return list(map(copy, queues))


def _windows(steps: Iterable[_Item], member: int) -> Iterator[Floats]:
    return (window.samples for step in steps if isinstance(step, _Step) for window in step.cut.windows[member])
