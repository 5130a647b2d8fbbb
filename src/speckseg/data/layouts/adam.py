"""ADAM's layout: CASE/pre/TOF.nii.gz and struct_aligned.nii.gz, with CASE/aneurysms.nii.gz."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from speckseg.data.cases import Case, Dataset
from speckseg.io.files import stem

_CHANNELS = ("TOF", "struct_aligned")
_CLASS_NAMES = {1: "aneurysm", 2: "ignore"}  # 2 marks treated aneurysms.


def read(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset | None:
    """None if the folder has another layout. Cases that differ in a last letter are one person's visits."""
    named = {(path.parent.parent, path.parent.name.lower(), stem(path).lower()): path for path in files}
    masks = {path.parent: path for path in files if stem(path).lower() == "aneurysms"}
    folders = [folder for folder, *rest in named if rest == ["pre", "tof"]]
    if not folders:
        return None
    cases = []
    for folder in folders:
        name = "_".join(folder.relative_to(root).parts) or root.resolve().name
        images = {channel: named[key] for channel in _CHANNELS if (key := (folder, "pre", channel.lower())) in named}
        person = re.sub(r"(?<=\d)[A-Za-z]$", "", folder.resolve().name)
        cases.append(Case(name, images, masks.pop(folder, None), group=person))
    stray = [
        f"{mask}: this mask has no pre/TOF.nii.gz beside it. Add it, or remove the case." for mask in masks.values()
    ]
    used = {path for case in cases for path in case.images.values()}
    return Dataset(root, cases, stray, dict(_CLASS_NAMES), unused=[path for path in files if path not in used])
