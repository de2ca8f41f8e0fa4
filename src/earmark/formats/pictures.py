"""Saving a plot."""

from pathlib import Path
from typing import TYPE_CHECKING

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.formats.replacing import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Picture:
    """Where a command's plot goes. That is checked before the work, and not after it."""

    def __init__(self, path: PathLike, command: str, overwrite: bool) -> None:
        from matplotlib.backend_bases import FigureCanvasBase

        self.output, self.format = Output(path, command, overwrite), Path(path).suffix[1:].lower() or "png"
        if self.format not in FigureCanvasBase.get_supported_filetypes():
            raise EarmarkError(f"{path}: a picture's name must end in .png, .pdf, .svg or the like")
        self.output.check()

    def save(self, figure: "Figure", dpi: float | None = 150) -> None:
        with self.output.file() as draft:
            figure.savefig(draft, format=self.format, dpi=dpi)
