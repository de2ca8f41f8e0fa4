"""The one rule for replacing: only a command's own earlier result, which nobody has changed since.

A hidden receipt beside each result holds a hash of the command's name and of what it wrote.
"""

import filecmp
import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike, atomic, hidden_beside, is_stream
from earmark.core.names import AUDIO_SUFFIXES
from earmark.formats.events import READERS

SETTINGS = "settings"
CLIPS = "clips"
"""The one kind of result that is audio."""
_RECEIPT = ".earmark"
_WEIGHTS_SUFFIXES = {".safetensors", ".pt", ".pth", ".ckpt"}


@dataclass(frozen=True)
class Output:
    """A file or folder that a command is to write."""

    path: PathLike
    kind: str | None
    """Which command's result it is. Labels have none, and so get no receipt."""
    overwrite: bool = False
    inputs: Collection[object] = ()
    """What the result is made from. Those that are not paths are passed over."""

    def check(self, files: Iterable[Path] | None = None) -> None:
        """Stop before any work whose result could not be written. For a folder, `files` are those to come in it."""
        if files is None:
            self._check(self._receipt(), {Path(self.path): None})
        else:
            self._check(Path(self.path, _RECEIPT), {self.path / file: None for file in files})

    @contextmanager
    def file(self) -> Iterator[Path]:
        """A draft to write. What it would replace is checked at the end, since that may have been edited meanwhile."""
        with atomic(self.path) as draft:
            yield draft
            if not is_stream(draft):
                self._accept(self._receipt(), {Path(self.path): draft})

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """A folder to write drafts in. None appears until all are written and may replace what is there."""
        Path(self.path).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=self.path) as temporary:
            yield Path(temporary)
            written = (draft for draft in Path(temporary).rglob("*") if draft.is_file())
            drafts = {self.path / draft.relative_to(temporary): draft for draft in written}
            self._accept(Path(self.path, _RECEIPT), drafts)
            for target, draft in drafts.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(target)

    def _receipt(self) -> Path:
        return hidden_beside(self.path, _RECEIPT)

    def _accept(self, receipt: Path, drafts: Mapping[Path, Path]) -> None:
        self._check(receipt, drafts)
        if self.kind is not None:
            hashes = _read_receipt(receipt)
            for target, draft in drafts.items():  # with the earlier one, in case of a kill before the rename
                name = self._name_of(target)
                hashes[name] = list(dict.fromkeys([self._hash_of(draft), *hashes.get(name, ())]))[:2]
            with atomic(receipt) as draft:
                draft.write_text(json.dumps(hashes))

    def _check(self, receipt: Path, drafts: Mapping[Path, Path | None]) -> None:
        hashes = _read_receipt(receipt)
        for target, draft in drafts.items():
            if target.is_dir():
                raise EarmarkError(f"{target} is a folder: name a file")
            if not target.is_file():
                continue
            self._refuse_the_irreplaceable(target)
            # An empty file among label files says that nothing sounds. Elsewhere it only holds a temporary name.
            is_blank = not target.stat().st_size and target == Path(self.path) and target.suffix.lower() != ".txt"
            if self.overwrite or is_blank or (draft and filecmp.cmp(draft, target, shallow=False)):
                continue
            if (name := self._name_of(target)) not in hashes or self._hash_of(target) not in hashes[name]:
                cause = "was changed, or is another command's" if name in hashes else "may hold somebody's work"
                raise EarmarkError(f"{target} exists and {cause}: choose another name, or pass --overwrite")

    def _refuse_the_irreplaceable(self, target: Path) -> None:
        suffix, cause = target.suffix.lower(), None
        folders = target.resolve().parents if suffix in READERS else ()
        if not self._inputs.isdisjoint(map(_identity, (target, *folders))):
            cause = "also an input"
        elif self.kind != CLIPS and AUDIO_SUFFIXES & {suffix, target.resolve().suffix.lower()}:
            cause = "a recording"
        elif suffix in _WEIGHTS_SUFFIXES or (suffix == ".json" and _is_model_info(target)):
            cause = "part of a model"
        if cause:
            raise EarmarkError(f"{target} is {cause}, so it is never replaced: choose another name")

    @cached_property
    def _inputs(self) -> set[tuple[int, int]]:
        paths = (Path(source) for source in self.inputs if isinstance(source, str | os.PathLike))
        return {_identity(path) for path in paths if os.path.exists(path)}  # noqa: PTH110 (never raises)

    def _name_of(self, target: Path) -> str:
        return target.resolve().name if target == Path(self.path) else target.relative_to(self.path).as_posix()

    def _hash_of(self, path: Path) -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(f"{self.kind}\n".encode())).hexdigest()


def _read_receipt(path: Path) -> dict[str, list[str]]:
    """One that is missing or damaged vouches for nothing."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        return {name: list(hashes) for name, hashes in json.loads(path.read_bytes()).items()}
    return {}


def _identity(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino


def _is_model_info(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"earmark-model"' in file.read(1024)
