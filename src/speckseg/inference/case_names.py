"""Keep the results of different studies apart in one prediction folder, over many runs."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.core.progress import log
from speckseg.core.storage import link
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.names import folded
from speckseg.data.series.selection import Origin
from speckseg.inference.manifest import read_manifest
from speckseg.io.files import stem

_TAG_LENGTH = 6


def named_apart(
    cases: Sequence[Case], origins: Mapping[Path, Origin], folder: Path, resume: bool, overwrite: bool
) -> list[Case]:
    """A series keeps the name that it has in the folder. One whose name another has taken gets an ending."""
    manifest = read_manifest(folder)
    entries = [entry for entry in manifest.masks.values() if entry.series_key] if manifest else []
    earlier_names = {entry.series_key: entry.case for entry in entries}
    holders = {_compared(entry.case): entry for entry in entries}
    names = {image: earlier_names[origin.key] for image, origin in origins.items() if origin.key in earlier_names}
    others = (name for case in cases if case.first_image not in origins for name in (case.name, stem(case.first_image)))
    taken = set(map(_compared, (*names.values(), *others)))

    def is_free(name: str, image: Path) -> bool:
        if _compared(name) in taken:
            return False
        if overwrite or (holder := holders.get(_compared(name))) is None:
            return True
        # --resume moves aside the result of an image that another has replaced.
        return resume and not origins[image].is_picked and holder.source == link(image, folder)

    renamed = []
    for case in cases:
        image = case.first_image
        if image in origins and image not in names:
            tagged = f"{case.name}_{origins[image].key[:_TAG_LENGTH]}".removesuffix("_")
            choices = itertools.chain([case.name, tagged], (f"{tagged}_{number}" for number in itertools.count(2)))
            names[image] = next(name for name in choices if is_free(name, image))
            taken.add(_compared(names[image]))
            if names[image] != case.name:
                renamed.append((image, case.name, names[image]))
    if renamed:
        log.warning(
            "%d case(s) get an ending to their names. %s: '%s' is another series' name, so it is '%s'.",
            len(renamed),
            *renamed[0],
        )
    return [replace(case, name=names.get(case.first_image, case.name)) for case in cases]


def _compared(name: str) -> str:
    return folded(safe_file_name(name))
