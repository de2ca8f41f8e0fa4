"""The pipeline on Ray: each worker holds the models, reads its share of the files and sends back their results."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from earmark.core.environment import environment_variables
from earmark.core.errors import EarmarkError, require_extra
from earmark.core.inputs import Precision
from earmark.detection.choices import members_of
from earmark.detection.pipeline import run
from earmark.detection.recording import Outcome, Task
from earmark.detection.sources import Source
from earmark.models.model import Model
from earmark.nn.devices import choose_device

LOCAL = "local"
BATCH_BYTES, BATCH_FILES = 64 << 20, 64
"""The most that a worker takes at once, which is also the most that its death can waste."""
BATCHES_AHEAD = 8
"""Per worker, how many results may wait behind a slow one."""
RETRIES = 3


class Job(NamedTuple):
    models: Sequence[Model]
    device: str
    precision: Precision
    task: Task


class Worker:
    def __init__(self, job: Job) -> None:
        torch.set_num_threads(1)
        self._members, self._task = members_of(job.models, job.device, job.precision), job.task

    def detect(self, sources: Mapping[str, Source]) -> list[Outcome]:
        return list(run(self._members, self._task, sources))


def run_on_cluster(
    address: str, workers: int | None, job: Job, sources: Mapping[str, Source], advance: Callable[[float], None]
) -> Iterator[Outcome]:
    """What `pipeline.run` gives. A worker that dies is restarted, and its files are done again."""
    require_extra("cluster", "ray", "A cluster")
    if job.device not in ("auto", "cpu", "cuda"):
        raise EarmarkError(f"a cluster hands out the GPUs, so the device is auto, cpu or cuda, not {job.device}")
    # Ray also counts the GPUs that CUDA does not reach: Apple's, or any where torch is built for the CPU.
    device = choose_device(job.device).type if address == LOCAL else job.device
    import ray

    with _connected(address), ExitStack() as cleanup:
        resources = ray.cluster_resources()
        on_gpus = device == "cuda" or (device == "auto" and "GPU" in resources)
        if address == LOCAL and on_gpus and "GPU" not in resources:
            raise EarmarkError("this machine has no GPU that Ray can use")
        count = workers or max(int(resources.get("GPU" if on_gpus else "CPU", 0)), 1)
        batches = _batches(sources, count)
        remote: Any = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_restarts=-1, max_task_retries=RETRIES)(Worker)
        shared = ray.put(job._replace(device="cuda" if on_gpus else "cpu"))
        actors = [remote.remote(shared) for _ in batches[:count]]
        for actor in actors:
            cleanup.callback(ray.kill, actor)
        try:
            for name, outcome in _in_order(actors, batches):
                if not isinstance(outcome, EarmarkError) and outcome.events.durations is not None:
                    advance(outcome.events.durations[0])
                yield name, outcome
        except ray.exceptions.RayError as error:
            raise EarmarkError(f"the cluster failed: {str(error).strip().splitlines()[-1]}") from error


def _in_order(actors: Sequence[Any], batches: Sequence[Mapping[str, Source]]) -> Iterator[Outcome]:
    """A worker gets a batch only once it has started, so none waits with one for a machine that may never come."""
    import ray

    running = {actor.detect.remote({}): (actor, -1) for actor in actors}
    idle: list[Any] = []
    done: dict[int, list[Outcome]] = {}
    sent = 0
    for due in range(len(batches)):
        while due not in done:
            while idle and sent < min(len(batches), due + BATCHES_AHEAD * len(actors)):
                actor = idle.pop()
                running[actor.detect.remote(batches[sent])] = actor, sent
                sent += 1
            (ready,), _ = ray.wait(list(running))
            actor, index = running.pop(ready)
            done[index] = ray.get(ready)
            idle.append(actor)
        yield from done.pop(due)


def _batches(sources: Mapping[str, Source], workers: int) -> list[dict[str, Source]]:
    files = min(BATCH_FILES, max(len(sources) // (4 * workers), 1))
    batches: list[dict[str, Source]] = []
    size = 0
    for name, source in sources.items():
        if not batches or size >= BATCH_BYTES or len(batches[-1]) == files:
            batches.append({})
            size = 0
        batches[-1][name] = source
        if isinstance(source, Path):
            batches[-1][name] = source.absolute()
            with suppress(OSError):  # the worker will report it
                size += source.stat().st_size
    return batches


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """A connection that the caller made already is used, and left open."""
    import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(environment_variables(RAY_USAGE_STATS_ENABLED="0"))
        if address == LOCAL:
            # Ray has no option for either of these. The first keeps its servers on loopback, as they are on macOS.
            stack.enter_context(environment_variables(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"))
            _override(stack, ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False)
            # With the dashboard and statistics both off, this process would still query cloud metadata addresses.
            _override(stack, ray._private.services, "start_api_server", lambda *_, **__: ("", None))
        stack.callback(ray.shutdown)
        try:
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise EarmarkError(f"no Ray cluster answers at {address!r}: {error}") from error
        yield


def _override(stack: ExitStack, module: object, name: str, value: object) -> None:
    """Until the stack closes. If Ray no longer has that name, this raises, so Ray never starts unguarded."""
    stack.callback(setattr, module, name, getattr(module, name))
    setattr(module, name, value)
