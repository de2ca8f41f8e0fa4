"""Telling how a run goes: a progress line, a log of metrics, and optionally TensorBoard."""

import json
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress

from earmark.core.files import atomic
from earmark.training.checkpoint import TrainingState

log = logging.getLogger(__name__)

LOG_FILE = "metrics.jsonl"
_POINTS = 1000
"""Losses are logged at about this many steps, however long the run."""


class TrainingLogger:
    """Writes into a model's folder. Without one, it stays silent."""

    def __init__(self, folder: Path | None, *, tensorboard: bool = False) -> None:
        self.folder, self.board, self.told, self.logged = folder, None, time.monotonic(), 0
        if folder and tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(folder / "tensorboard")
        console = Console(stderr=True)
        shown = bool(folder) and console.is_terminal
        self.bar = Progress(BarColumn(), "{task.description}", console=console, transient=True, disable=not shown)
        self.task = self.bar.add_task("starting")

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if not self.bar.disable:
            self.bar.stop()
        if self.board:
            self.board.close()

    def record(self, state: TrainingState, losses: Mapping[str, float], seconds_left: float) -> None:
        line = f"step {state.step} of {state.steps}, loss {sum(losses.values()):.4f}"
        line += f", {timedelta(seconds=round(seconds_left))} left"
        self.bar.update(self.task, description=line, completed=state.step, total=state.steps)
        if self.folder and self.bar.disable and time.monotonic() - self.told > 60:
            log.info("%s", line)
            self.told = time.monotonic()
        if state.step - self.logged >= state.steps / _POINTS:
            self.logged = state.step
            self._add(state, {f"loss/{name}": loss for name, loss in losses.items()})

    def record_validation(self, state: TrainingState, metric: str, figures: Mapping[str, float]) -> None:
        listed = ", ".join(f"{name} {figure:.3f}" for name, figure in figures.items())
        log.info("Step %d of %d, held-out %s: %s", state.step, state.steps, metric, listed)
        self._add(state, {f"{metric}/{name}": figure for name, figure in figures.items()})

    def _add(self, state: TrainingState, values: dict[str, Any]) -> None:
        if not self.folder:
            return
        state.history.append({"step": state.step, **{key: round(value, 6) for key, value in values.items()}})
        # Written whole, so that a resumed run's log has no steps twice. Windows refuses while another program reads it.
        with suppress(PermissionError), atomic(self.folder / LOG_FILE) as draft:
            draft.write_text("".join(json.dumps(entry) + "\n" for entry in state.history), encoding="utf-8")
        for key, value in values.items() if self.board else ():
            self.board.add_scalar(key, value, state.step)  # type: ignore
