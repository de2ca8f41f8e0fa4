"""How to read label files: the options that every function and command takes which reads any."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import TypedDict

from earmark.core.errors import EarmarkError
from earmark.core.inputs import Names, Pairs


class LabelOptions(TypedDict, total=False):
    """The fields of `LabelReading`, as keywords."""

    label_column: Names | None
    default_label: str | None
    columns: Pairs | None
    rename: Pairs | None
    drop: Names | None
    unsure: Names | None
    point_length: float | None
    encoding: str | None


@dataclass(frozen=True, kw_only=True)
class LabelReading:
    """What a user says about labels where a file does not settle it.

    Parameters
    ----------
    label_column
        The column that holds the labels. Of several, each event takes the first that has one.
    default_label
        The label for events that have none.
    columns
        Which column is which, such as onset=Beg offset=Fin. One that is set to nothing is not read.
    rename
        New names for labels, such as Wren=wren WREN=wren. Those that get the same name become one class.
    drop
        Labels to leave out, as if nothing sounded there.
    unsure
        Labels such as ? whose stretches count as not reviewed. An empty one stands for the events without a label.
    point_length
        The seconds of the event to centre on each label that has no length.
    encoding
        The code page of text that is neither UTF-8 nor UTF-16, if not Windows-1252, such as cp1250 or shift_jis.
    """

    label_column: Names | None = None
    default_label: str | None = None
    columns: Pairs | None = None
    rename: Pairs | None = None
    drop: Names | None = None
    unsure: Names | None = None
    point_length: float | None = None
    encoding: str | None = None
    of_detections: bool = False
    """Then the options were meant for the labels beside them, and a column that they name may be absent."""

    def __post_init__(self) -> None:
        if self.point_length is not None and not 0 < self.point_length < inf:
            raise EarmarkError(f"--point-length is a number of seconds above 0, not {self.point_length}")

    @cached_property
    def label_columns(self) -> list[str]:
        return listed(self.label_column)

    @cached_property
    def named_columns(self) -> dict[str, str]:
        return _paired(self.columns, "--columns")

    @cached_property
    def new_names(self) -> dict[str, str]:
        return _paired(self.rename, "--rename")


def listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _paired(pairs: Pairs | None, option: str) -> dict[str, str]:
    if isinstance(pairs, Mapping):
        return {str(name): str(value) for name, value in pairs.items()}
    if wrong := [pair for pair in listed(pairs) if "=" not in pair]:
        raise EarmarkError(f"{option} takes pairs with = between them, not {wrong[0]!r}")
    return {name.strip(): value.strip() for name, _, value in (pair.rpartition("=") for pair in listed(pairs))}
