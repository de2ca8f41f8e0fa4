"""The one training loop: steps, validation, checkpoints and the clock."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from earmark.core.errors import EarmarkError
from earmark.core.events import count_examples
from earmark.data.tensors import Batch
from earmark.nn.network import Network
from earmark.postprocessing.thresholds import noise_margin
from earmark.training.batches import Batches
from earmark.training.checkpoint import TrainingState, load_checkpoint, save_checkpoint
from earmark.training.cuda_graph import CudaGraphStep, TrainingStep
from earmark.training.distributed import Processes
from earmark.training.logger import TrainingLogger
from earmark.training.mean_teacher import LOSSES, MeanTeacher
from earmark.training.validation import HeldOut

log = logging.getLogger(__name__)

STRETCH_SECONDS = 2.0
"""The host waits for the device about this often, to log, read the clock and look for NaN."""
NORM_BATCHES = 16
SCARCE = 30
"""With fewer held-out examples, more of the run goes to all labels."""


class Outcome(NamedTuple):
    network: Network
    validated: Network
    """The best of those that had not learned the held-out labels."""
    state: TrainingState


class Loop:
    """Trains until the recipe's steps are taken or its minutes are up. `started` is when the run's clock began.

    With `all_batches`, the run's last part goes on from the best network so far, and learns the held-out labels too.
    """

    def __init__(
        self,
        trainer: MeanTeacher,
        batches: Batches,
        held_out: HeldOut | None,
        processes: Processes,
        started: float,
        all_batches: Batches | None = None,
    ) -> None:
        self.trainer, self.batches, self.held_out, self.processes = trainer, batches, held_out, processes
        self.settings, self.started, self.all_batches = trainer.settings, started, all_batches
        self.validations = self.settings.validations if held_out else 0
        self.examples = int(count_examples(held_out.truth).sum()) if held_out else 0
        self.best: dict[str, Tensor] = {}
        self.forward: nn.Module = trainer
        self.step: TrainingStep = self._plain_step

    def run(self, checkpoint: Path, fingerprint: str, logger: TrainingLogger, *, overwrite: bool) -> Outcome:
        """`overwrite` gives up another run's checkpoint."""
        state = self._start(checkpoint, fingerprint, overwrite)
        if self.processes.count > 1:
            spare = bool(self.trainer.student.each_encoder())  # some encoders hold weights that they never use
            self.forward = DistributedDataParallel(self.trainer, find_unused_parameters=spare)
            self.forward.broadcast_buffers = False  # as an argument, its name depends on torch's version
        elif self.trainer.device.type == "cuda":  # a recording that failed in one process would leave others waiting
            self.step = CudaGraphStep(self._plain_step, self.trainer)
        saved, count, stretches, step_seconds = time.monotonic(), 1, 0, 0.0
        while (validating := state.validations < self.validations) or state.step < state.steps:
            # A stretch ends at the next validation, so that where it falls does not depend on the clock.
            due = state.steps
            if validating:
                due = -(-self._last_validated(state) * (state.validations + 1) // self.validations)
            elif self.all_batches:
                self.batches = self.all_batches
            if count := max(min(count, due - state.step), 0):
                began = time.monotonic()
                losses = self._take_steps(state, count, checkpoint)
                latest, stretches = (time.monotonic() - began) / count, stretches + 1
                step_seconds = latest if stretches <= 2 else (step_seconds + latest) / 2  # the first step compiles
                logger.record(state, dict(zip(LOSSES, losses, strict=True)), (state.steps - state.step) * step_seconds)
            if validating and state.step >= due:
                self._validate(state, logger)
            if self.settings.minutes and stretches >= 2:
                self._fit_in_time(state, step_seconds)
            plan = state.steps, state.validations, step_seconds
            state.steps, state.validations, step_seconds = self.processes.gather(plan)[0]
            count = max(int(STRETCH_SECONDS / max(step_seconds, 1e-3)), 1)
            state.seconds = time.monotonic() - self.started
            if self.processes.is_main and time.monotonic() - saved >= self.settings.checkpoint_seconds:
                save_checkpoint(checkpoint, self.trainer, state, self.best)
                saved = time.monotonic()
        validated = self.trainer.student.copy().eval()
        if self.best:
            validated.load_state_dict(self.best)
        if self.held_out and not self.all_batches:
            return Outcome(validated, validated, state)
        return Outcome(self._for_use(self.trainer.student), validated, state)

    def _last_validated(self, state: TrainingState) -> int:
        share = self.settings.all_labels
        if self.examples < SCARCE:  # so few are soon learned, and each of those held out is missed
            share = 1 - (1 - share) ** 3
        return max(int(state.steps * (1 - share)), 1) if self.all_batches else state.steps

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

    def _fit_in_time(self, state: TrainingState, step_seconds: float) -> None:
        """Set the number of steps, and pass over validations that would take more than a quarter of the time left."""
        assert self.settings.minutes
        forward_pass = step_seconds / sum(self.batches.sizes) / 3
        held_out = len(self.held_out.data) if self.held_out else 0
        validation = 2 * forward_pass * (held_out + NORM_BATCHES * sum(self.batches.sizes))
        left = 60 * self.settings.minutes - (time.monotonic() - self.started) - 5 - 0.6 * self.settings.minutes
        state.validations = max(state.validations, self.validations - max(int(left / 4 / validation), 1))
        left -= (self.validations - state.validations + 1) * validation
        # However short the time, the labels that were held out get a step.
        fewest = self.all_batches is not None and self.batches is not self.all_batches
        state.steps = state.step + max(int(left / step_seconds), fewest)

    def _validate(self, state: TrainingState, logger: TrainingLogger) -> None:
        is_last = state.step >= self._last_validated(state) or state.validations + 1 >= self.validations
        state.validations = self.validations if is_last else state.validations + 1
        if self.processes.is_main:
            self._keep_the_best(state, logger)
        if is_last and self.all_batches:
            state.best = self.processes.gather(state.best)[0]
            if state.best["step"] < state.step:
                best = self.processes.gather(self.best)[0]
                self.trainer.student.load_state_dict(best)
                self.trainer.teacher.load_state_dict(best)

    def _keep_the_best(self, state: TrainingState, logger: TrainingLogger) -> None:
        assert self.held_out is not None
        networks = {name: self._for_use(getattr(self.trainer, name)) for name in ("student", "teacher")}
        figures = {name: self.held_out.figure(network) for name, network in networks.items()}
        name = "teacher" if figures["teacher"] >= figures["student"] else "student"
        # More training is lost only to a difference that chance would not explain.
        margin = noise_margin(self.examples) if self.all_batches else 0
        if figures[name] >= state.best.get("figure", -np.inf) - margin:
            state.best = {"step": state.step, "network": name, "figure": figures[name]}
            self.best = networks[name].state_dict()
        logger.record_validation(state, self.held_out.metric, figures)

    def _for_use(self, network: Network) -> Network:
        network = network.copy()
        if self.settings.refit_norms and network.architecture.has_crnn:
            self._refit_norms(network)
        return network.eval()

    @torch.no_grad()
    def _refit_norms(self, network: Network) -> None:
        for norm in network.crnn.modules():  # an encoder keeps its statistics
            if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                norm.reset_running_stats()
                norm.train().momentum = None
        torch.manual_seed(self.settings.seed)
        for batch in self._batches(range(NORM_BATCHES)):
            if network.architecture.is_field:  # it has learned from excerpts that are far richer in events
                batch = self.trainer.augmenter.whole(batch)
            self.trainer.predict(network, batch.inputs.to(self.trainer.device))
