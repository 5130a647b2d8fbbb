"""Where a case's first mask belongs in the data's own layout."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from speckseg.data.cases import ONLY_CHANNEL, Case
from speckseg.data.layouts.folders import pair_files
from speckseg.data.masks.entries import split_entry
from speckseg.data.names import folded, is_role_folder, parse_stem, split_ending
from speckseg.io.files import extension, is_dicom, stem

WRITTEN_EXTENSIONS = (".png", ".bmp", ".tif", ".tiff", ".nii.gz", ".nii", ".nrrd", ".mha")
_IMAGE_FOLDER = re.compile(r"images?|imgs?|scans?|originals?|frames?|volumes?", re.IGNORECASE)


def place_in_layout(root: Path, case: Case, others: Sequence[Case], usual_extension: str) -> Path | None:
    """A free path at which a mask pairs with this case. None where the layout has none.

    A file of another kind would change how a folder of DICOM is read, so that gets none.
    """
    if not root.is_dir() or is_dicom(case.first_image):
        return None
    examples = [other for other in others if other.mask and _is_plain_file(other.mask, root)]
    nearest = max(examples, key=lambda other: _shared_length(other, case), default=None)
    namesakes = [other for other in others if folded(stem(other.first_image)) == folded(stem(case.first_image))]
    neighbours = [*namesakes, *([nearest] if nearest else [])]
    files = [path for other in (case, *neighbours) for path in (*other.images.values(), other.mask) if path]
    files = [path for path in dict.fromkeys(files) if _is_plain_file(path, root)]
    choices = [*(_like(nearest, case, usual_extension) if nearest else ()), *_usual(root, case, usual_extension)]
    return next((path for path in choices if not os.path.lexists(path) and _pairs(root, files, case, path)), None)


def _is_plain_file(path: Path, root: Path) -> bool:
    """An image or a mask of the folder, and no annotation."""
    return bool(extension(path)) and path.is_relative_to(root) and split_entry(path)[1] is None


def _shared_length(first: Case, second: Case) -> int:
    return len(os.path.commonprefix([first.first_image.parts, second.first_image.parts]))  # noqa: RUF071


def _like(example: Case, case: Case, usual_extension: str) -> Iterator[Path]:
    """The example's mask, with this case's names in the place of the example's."""
    assert example.mask is not None
    renamed = dict(zip(example.first_image.parts[-2::-1], case.first_image.parts[-2::-1], strict=False))
    folder = Path(*(renamed.get(part, part) for part in example.mask.parts[:-1]))
    ending = extension(example.mask) if extension(example.mask) in WRITTEN_EXTENSIONS else usual_extension
    for theirs, ours in zip(_names(example), _names(case), strict=True):
        if theirs and theirs in stem(example.mask):
            yield folder / (stem(example.mask).replace(theirs, ours, 1) + ending)
    yield folder / (stem(example.mask) + ending)


def _names(case: Case) -> tuple[str, ...]:
    """What a mask may be named after."""
    whole = stem(case.first_image)
    return whole, parse_stem(whole)[0], (split_ending(whole) or [whole])[0], case.first_image.parent.name


def _usual(root: Path, case: Case, ending: str) -> Iterator[Path]:
    whole, _, base, _ = _names(case)
    name = whole if ONLY_CHANNEL in case.images else base
    if not case.first_image.is_relative_to(root):
        return
    folders = list(case.first_image.relative_to(root).parts[:-1])
    for depth, folder in reversed(list(enumerate(folders))):
        if is_role_folder(folder) and _IMAGE_FOLDER.search(folder):
            twin = _IMAGE_FOLDER.sub("labels" if folder.startswith(("imagesT", "imagesV")) else "masks", folder, 1)
            yield root.joinpath(*folders[:depth], twin, *folders[depth + 1 :], name + ending)
    if len(case.images) > 1:
        yield case.first_image.with_name(f"{name}_mask{ending}")
        yield case.first_image.with_name(f"mask{ending}")
    yield root.joinpath("masks", *folders, name + ending)


def _pairs(root: Path, files: Sequence[Path], case: Case, mask: Path) -> bool:
    if not mask.is_relative_to(root):
        return False
    owners = [found for found in pair_files(root, [*files, mask]).cases if found.mask == mask]
    return [set(found.images.values()) for found in owners] == [set(case.images.values())]
