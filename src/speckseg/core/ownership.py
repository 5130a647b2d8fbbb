"""The one rule for replacing files: only what speckseg wrote, is unchanged since, and came from the same source."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.core.storage import file_digest, link, move, require_replaceable, scratch_folder

RECORD_FILE = ".speckseg-written"
"""One JSON line for each file written below its folder: the name, a digest of the content, and the source."""

_PROBLEMS_SHOWN = 3
_WAY_OUT = "Move it, choose another folder, or pass --overwrite."


def source_of(purpose: str, inputs: Iterable[Path], folder: Path) -> str:
    """The source of a result that is made from these paths. It survives moving them together with the folder."""
    return hashlib.sha256(json.dumps([purpose, *(link(path, folder) for path in inputs)]).encode()).hexdigest()[:32]


class OutputFolder:
    """Files are named by their POSIX path from the folder. `overwrite` lifts the rule for all but the `inputs`."""

    def __init__(self, folder: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._overwrite = overwrite
        self._inputs = {path.resolve() for path in inputs}
        self._sources: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        """By name and digest."""
        if (folder / RECORD_FILE).is_file():
            for line in (folder / RECORD_FILE).read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A killed run may have left half a line.
                    name, digest, source = json.loads(line)
                    self._sources[name][digest].add(source)

    def has_written(self, name: str) -> bool:
        return name in self._sources

    def written_below(self, subfolder: str) -> list[str]:
        """The files there that were written once, and still exist."""
        return [name for name in self._sources if name.startswith(f"{subfolder}/") and (self.folder / name).exists()]

    def sources(self, name: str, even_if_changed: bool = False) -> set[str]:
        """What the file was made from. Nothing, if it is not as speckseg wrote it."""
        if not (self.has_written(name) and (self.folder / name).is_file()):
            return set()
        by_digest = self._sources[name]
        if even_if_changed:
            return list(by_digest.values())[-1]
        return by_digest.get(file_digest(self.folder / name), set())

    def objection(self, name: str, source: str) -> str | None:
        """Why a result of this source may not take that name, if it may not."""
        path = self.folder / name
        if not os.path.lexists(path):
            return None
        if path.is_dir() or path.resolve() in self._inputs:
            return f"{path}: this {'folder' if path.is_dir() else 'input'} is never overwritten. Choose another folder."
        if self._overwrite or source in (sources := self.sources(name)):
            return None
        if sources:
            return f"{path}: it is the result of another input, and is not overwritten. {_WAY_OUT}"
        if self.has_written(name):
            return f"{path}: it has been changed since speckseg wrote it, and is not overwritten. {_WAY_OUT}"
        return f"{path}: speckseg has no record of writing it, so it is not overwritten. {_WAY_OUT}"

    def require_free(self, names: Iterable[str], source: str) -> None:
        objections = [objection for name in names if (objection := self.objection(name, source))]
        raise_problems(objections[:_PROBLEMS_SHOWN])

    def note_written(self, files: Iterable[tuple[str, Path]], source: str) -> None:
        """Record that each name holds, or is about to hold, the content of the file beside it."""
        lines = []
        for name, path in files:
            digest = file_digest(path)
            if source not in self._sources[name][digest]:
                self._sources[name][digest].add(source)
                lines.append(f"\n{json.dumps([name, digest, source])}")
        if lines:
            with (self.folder / RECORD_FILE).open("ab") as record:
                record.write("".join(lines).encode())

    @contextmanager
    def staged(self, source: str, last: str | None = None, obsolete: Iterable[str] = ()) -> Iterator[Path]:
        """Yield a scratch folder, whose files then take their places here: all of them, or none if one may not.

        The file `last` marks the set as complete, so it is absent while the others move. `obsolete` files go.
        """
        with scratch_folder(self.folder) as scratch:
            yield scratch
            files = {path.relative_to(scratch).as_posix(): path for path in scratch.rglob("*") if path.is_file()}
            doomed = [name for name in obsolete if name not in files]
            self.require_free([*files, *doomed], source)
            require_replaceable(self.folder / name for name in (*files, *doomed))
            self.note_written(files.items(), source)  # First, so that a killed run leaves no file without a record.
            if last and len(files) > 1:
                doomed.append(last)
            for name in doomed:
                (self.folder / name).unlink(missing_ok=True)
            for name in sorted(files, key=lambda name: name == last):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                move(files[name], self.folder / name)


def require_no_input_among(doomed: Iterable[Path], inputs: Iterable[Path]) -> None:
    if needed := {path.resolve() for path in doomed} & {path.resolve() for path in inputs}:
        raise InputError(f"{min(needed)}: this input would be deleted. Move it, or choose another folder.")
