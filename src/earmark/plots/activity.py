"""When and where each class sounds: by hour of the day, as a calendar, and site by site."""

from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earmark.core.errors import EarmarkError
from earmark.plots.colours import colour_of

_MOST_CLASSES, _MOST_SITES = 12, 30
_NOT_RECORDED = "#e4e6eb"
_RATE = "Events per recorded hour"


def draw_activity(count_by: Callable[..., pl.DataFrame]) -> Figure:
    """A row of panels for each of the commonest classes. `count_by` gives the summary for some groups."""
    totals = count_by().sort("count", descending=True, maintain_order=True)
    if not (classes := totals["event_label"].head(_MOST_CLASSES).to_list()):
        raise EarmarkError("there are no events and no classes to draw")
    panels = [
        ("By hour of the day", _draw_hours, count_by("hour").drop_nulls()),
        ("By date and hour", _draw_calendar, count_by("date", "hour").drop_nulls()),
        ("By folder", _draw_sites, count_by("folder")),
    ]
    panels = [panel for panel in panels if len(panel[2])]
    figure = Figure(figsize=(4.4 * len(panels) + 0.5, 2.1 * len(classes) + 0.8), layout="constrained")
    grid = figure.subplots(len(classes), len(panels), squeeze=False)
    for index, (name, row) in enumerate(zip(classes, grid, strict=True)):
        for axes, (title, draw, table) in zip(row, panels, strict=True):
            draw(axes, table.filter(pl.col("event_label") == name), colour_of(index))
            axes.set_title(title if not index else "", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
            axes.tick_params(labelsize=8)
        row[0].set_ylabel(name, color=colour_of(index), fontweight="bold", parse_math=False)
    cut = f" The {len(classes)} commonest of {len(totals)} classes." * (len(totals) > len(classes))
    figure.suptitle(f"{_RATE}. Grey was not recorded.{cut}", fontsize=11)
    return figure


def _draw_hours(axes: Axes, table: pl.DataFrame, colour: str) -> None:
    axes.bar(table["hour"].to_numpy() + 0.5, table["per_hour"].to_numpy(), width=0.9, color=colour)
    for hour in set(range(24)).difference(table["hour"]):
        axes.axvspan(hour, hour + 1, color=_NOT_RECORDED, linewidth=0)
    axes.set(xlim=(0, 24), xticks=range(0, 25, 3), ylim=(0, None))


def _draw_calendar(axes: Axes, table: pl.DataFrame, _: str) -> None:
    days = table["date"].to_physical().to_numpy()
    rates = np.full((24, np.ptp(days) + 1), np.nan)
    rates[table["hour"].to_numpy(), days - days.min()] = table["per_hour"].to_numpy()
    image = axes.imshow(
        rates,
        cmap=colormaps["viridis"].with_extremes(bad=_NOT_RECORDED),
        vmin=0,
        vmax=np.nanmax(rates) or 1,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        extent=(days.min() - 0.5, days.max() + 0.5, 0, 24),
    )
    axes.figure.colorbar(image, ax=axes, pad=0.02).ax.tick_params(labelsize=8)
    ticks = np.unique(np.linspace(days.min(), days.max(), 4).round())
    axes.set_xticks(ticks, [str(np.datetime64(int(day), "D")) for day in ticks])
    axes.set_yticks(range(0, 25, 6))


def _draw_sites(axes: Axes, table: pl.DataFrame, colour: str) -> None:
    shown = table if len(table) <= _MOST_SITES else table.sort("per_hour", descending=True).head(_MOST_SITES)
    axes.bar(range(len(shown)), shown["per_hour"].to_numpy(), color=colour)
    axes.set_xticks(range(len(shown)), shown["folder"].to_list(), rotation=90 * (len(shown) > 4), parse_math=False)
    axes.set(ylim=(0, None), xlabel=f"The busiest {len(shown)} of {len(table)}" * (len(shown) < len(table)))
