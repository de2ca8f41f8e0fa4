"""The one training loop: steps, validation, checkpoints and the clock."""

import logging
import time
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from earmark.core.errors import EarmarkError
from earmark.data.tensors import Batch
from earmark.nn.network import Network
from earmark.training.acceleration import WORTH_COMPILING, CudaGraphStep, TrainingStep, compile_blocks
from earmark.training.batches import Batches
from earmark.training.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from earmark.training.distributed import Processes
from earmark.training.logger import TrainingLogger
from earmark.training.mean_teacher import LOSSES, MeanTeacher
from earmark.training.validation import HeldOut

log = logging.getLogger(__name__)

STRETCH_SECONDS = 2.0
"""The host waits for the device about this often, to log, read the clock and look for NaN."""
NORM_BATCHES = 16


class Loop:
    """Trains until the recipe's steps are taken or its minutes are up. `started` is when the run's clock began."""

    def __init__(
        self, trainer: MeanTeacher, batches: Batches, held_out: HeldOut, processes: Processes, started: float
    ) -> None:
        self.trainer, self.batches, self.held_out, self.processes = trainer, batches, held_out, processes
        self.settings, self.started = trainer.settings, started
        self.best: dict[str, Tensor] = {}
        self.forward: nn.Module = trainer
        self.step: TrainingStep = self._plain_step

    def run(
        self, checkpoint: Path, fingerprint: str, logger: TrainingLogger, *, overwrite: bool
    ) -> tuple[Network, TrainingState]:
        """The network that validated best, and the run's final state. `overwrite` gives up another run's checkpoint."""
        state = self._start(checkpoint, fingerprint, overwrite)
        to_accelerate = self.trainer.device.type == "cuda"
        if self.processes.count > 1:
            spare = bool(self.trainer.student.each_encoder())  # some encoders hold weights that they never use
            self.forward = DistributedDataParallel(self.trainer, find_unused_parameters=spare)
            self.forward.broadcast_buffers = False  # as an argument, its name depends on torch's version
        saved, count, stretches, step_seconds = time.monotonic(), 1, 0, 0.0
        while state.validations < self.settings.validations:
            # A stretch ends at the next validation, so that where it falls does not depend on the clock.
            due = -(-state.steps * (state.validations + 1) // self.settings.validations)
            if count := max(min(count, due - state.step), 0):
                began = time.monotonic()
                losses = self._take_steps(state, count, checkpoint)
                latest, stretches = (time.monotonic() - began) / count, stretches + 1
                step_seconds = latest if stretches <= 2 else (step_seconds + latest) / 2  # the first step compiles
                logger.record(state, dict(zip(LOSSES, losses, strict=True)), (state.steps - state.step) * step_seconds)
            if state.step >= due:
                self._validate(state, logger)
            if self.settings.minutes and stretches >= 2:
                self._fit_in_time(state, step_seconds)
            plan = state.steps, state.validations, step_seconds
            state.steps, state.validations, step_seconds = self.processes.gather(plan)[0]
            count = max(int(STRETCH_SECONDS / max(step_seconds, 1e-3)), 1)
            if to_accelerate and stretches >= 3:  # by now the steps' speed tells how long the run will be
                self._accelerate(seconds_left=(state.steps - state.step) * step_seconds)
                to_accelerate = False
            state.seconds = time.monotonic() - self.started
            if self.processes.is_main and time.monotonic() - saved >= self.settings.checkpoint_seconds:
                save_checkpoint(checkpoint, self.trainer, state, self.best)
                saved = time.monotonic()
        network = self._copy(self.trainer.student)
        if self.processes.is_main:
            network.load_state_dict(self.best)
        return network.eval(), state

    def _start(self, checkpoint: Path, fingerprint: str, overwrite: bool) -> TrainingState:
        if len(set(self.processes.gather(checkpoint.exists()))) > 1:
            raise EarmarkError(f"{checkpoint} is not on every machine: copy it, or train into a shared folder")
        if checkpoint.exists():
            try:
                state, self.best = load_checkpoint(checkpoint, self.trainer, fingerprint)
            except EarmarkError:
                if not overwrite:
                    raise
            else:
                self.started -= state.seconds
                log.info("Going on from step %d of %d.", state.step, state.steps)
                return state
        if self.settings.minutes:
            return TrainingState(fingerprint, steps=10_000)  # until a step's time is known
        return TrainingState(
            fingerprint, self.settings.steps or (self.settings.epochs or 1) * self.batches.steps_per_epoch
        )

    def _take_steps(self, state: TrainingState, count: int, checkpoint: Path) -> list[float]:
        total = torch.zeros(len(LOSSES), device=self.trainer.device)
        for step, batch in enumerate(self._batches(range(state.step, state.step + count)), state.step):
            seed = np.random.SeedSequence([self.settings.seed, self.processes.rank, step]).generate_state(1)
            torch.manual_seed(int(seed[0]))
            self.trainer.schedule(step, state.steps)
            total += self.step(batch)
        state.step += count
        # A NaN in the last gradient shows only in the weights.
        norms = torch.stack([weights.detach().norm() for weights in self.trainer.student.parameters()])
        if not (total.sum() + norms.norm()).isfinite():
            kept = f" The last good checkpoint is {checkpoint}." if checkpoint.exists() else ""
            raise EarmarkError(f"the loss became NaN by step {state.step}: try a lower training.learning_rate.{kept}")
        return (total / count).tolist()

    def _batches(self, steps: range) -> Iterator[Batch]:
        device = self.trainer.device
        for batch in map(self.batches, steps):  # on a GPU, each is made while the one before is at work
            if device.type == "cuda":
                yield Batch(*(tensor.pin_memory().to(device, non_blocking=True) for tensor in batch))
            else:
                yield Batch(*(tensor.to(device) for tensor in batch))

    def _plain_step(self, batch: Batch) -> Tensor:
        return self.trainer.learn(self.forward(batch))

    def _accelerate(self, seconds_left: float) -> None:
        if seconds_left > WORTH_COMPILING:
            compile_blocks(self.trainer, next(self._batches(range(1))))
        if self.processes.count == 1:  # a recording that failed in one process would leave the others waiting
            self.step = CudaGraphStep(self._plain_step)

    def _fit_in_time(self, state: TrainingState, step_seconds: float) -> None:
        """Set the number of steps, and pass over validations that would take more than a quarter of the time left."""
        assert self.settings.minutes
        forward_pass = step_seconds / sum(self.batches.sizes) / 3
        validation = 2 * forward_pass * (len(self.held_out.data) + NORM_BATCHES * sum(self.batches.sizes))
        left = 60 * self.settings.minutes - (time.monotonic() - self.started) - 5 - 0.6 * self.settings.minutes
        state.validations = max(state.validations, self.settings.validations - max(int(left / 4 / validation), 1))
        left -= (self.settings.validations - state.validations + 1) * validation
        state.steps = state.step + max(int(left / step_seconds), 0)

    def _validate(self, state: TrainingState, logger: TrainingLogger) -> None:
        state.validations = self.settings.validations if state.step >= state.steps else state.validations + 1
        if not self.processes.is_main:
            return
        figures = {}
        for name in ("student", "teacher"):
            network = self._copy(getattr(self.trainer, name))
            if self.settings.refit_norms and network.architecture.has_crnn:
                self._refit_norms(network)
            figures[name] = self.held_out.figure(network.eval())
            if figures[name] >= state.best.get("figure", -np.inf):
                state.best = {"step": state.step, "network": name, "figure": figures[name]}
                self.best = network.state_dict()
        logger.record_validation(state, self.held_out.metric, figures)

    def _copy(self, network: Network) -> Network:
        copy = deepcopy(network)
        for module in copy.modules():
            vars(module).pop("forward", None)  # a compiled one would still run the original
        return copy

    @torch.no_grad()
    def _refit_norms(self, network: Network) -> None:
        for norm in network.crnn.modules():  # an encoder keeps its statistics
            if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                norm.reset_running_stats()
                norm.momentum = None
        torch.manual_seed(self.settings.seed)
        for batch in self._batches(range(NORM_BATCHES)):
            self.trainer.predict(network, batch.inputs.to(self.trainer.device))
