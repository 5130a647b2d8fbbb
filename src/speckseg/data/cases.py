"""A case, and how its files become one image."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from speckseg.core.errors import InputError, unknown_name
from speckseg.core.grid import Grid
from speckseg.core.image import Image
from speckseg.io.files import read_image

ONLY_CHANNEL = "image"
"""The channel name of a case that is one file."""
MAX_CASES = 200_000


@dataclass(frozen=True)
class Case:
    name: str
    images: Mapping[str, Path]
    """One file for each channel name."""
    mask: Path | None = None
    group: str | None = None
    """The patient, where known."""
    split: str | None = None
    fold: int | None = None
    layers: tuple[int, ...] = ()
    """The channels to keep of a file that holds several. All, if empty."""
    further_masks: tuple[Path, ...] = ()
    """Files that hold more lesions of the case, beside those of `mask`."""
    group_is_inferred: bool = False
    """Whether `group` is a guess from names or looks. A given split is not refused on a guess."""
    in_pixels: bool = False
    """Whether its calibration is set aside, because other cases have none."""

    @property
    def first_image(self) -> Path:
        return next(iter(self.images.values()))


@dataclass
class Dataset:
    source: Path
    cases: list[Case]
    stray_masks: list[str] = field(default_factory=list)
    """A message for each mask that could not be paired."""
    class_names: dict[int, str] = field(default_factory=dict)
    layer_names: tuple[str, ...] = ()
    """The names of the channels inside a case's one file, where they are known."""
    unoutlined: set[str] = field(default_factory=set)
    """The DICOM series without a mask, in studies whose mask refers to another series."""
    named_masks: dict[Path, bool] = field(default_factory=dict)
    """Each file of a folder that its name makes a mask, and whether it pairs with an image."""
    unused: list[Path] = field(default_factory=list)
    """The images that a public data set's layout gives no part."""
    drafts: list[Path] = field(default_factory=list)
    """The predictions that stand where masks would, and that nobody has changed. Their cases are left out."""

    def channel_names(self) -> list[str]:
        """The channels that at least half of the cases have, so that a case that lacks one can be named."""
        counts = Counter(name for case in self.cases for name in case.images)
        enough = min(len(self.cases) / 2, max(counts.values(), default=0))
        return [name for name, count in counts.items() if count >= enough]

    def choose_channels(self, wanted: Sequence[str]) -> tuple[list[str], tuple[int, ...]]:
        """The files' channel names, and the layers to keep, that --channel asks for, in the data set's order."""
        names = self.channel_names()
        in_one_file = names == [ONLY_CHANNEL] and len(self.layer_names) > 1
        all_names = dict.fromkeys(name for case in self.cases for name in case.images)
        offered = list(self.layer_names if in_one_file else all_names)
        asked = {name.casefold() for name in wanted}
        if unknown := asked - {name.casefold() for name in offered}:
            raise unknown_name("channel", min(unknown), offered)
        picked = [name for name in offered if name.casefold() in asked]
        if in_one_file:
            return names, tuple(map(offered.index, picked))
        return picked or names, ()


def keep_layers(image: Image, layers: Sequence[int]) -> Image:
    """An image that already has as many channels as are kept, or too few, stays as it is."""
    if not layers or image.channels == len(layers) or image.channels <= max(layers):
        return image
    return replace(image, array=image.array[..., list(layers)])


def pick_channels(case: Case, names: Sequence[str]) -> Case:
    """The case with just these channels, in this order."""
    by_name = {name.casefold(): path for name, path in case.images.items()}
    if all(name.casefold() in by_name for name in names):
        return replace(case, images={name: by_name[name.casefold()] for name in names})
    if len(names) == len(by_name) and list(by_name) == [f"{index:04d}" for index in range(len(names))]:
        return replace(case, images=dict(zip(names, by_name.values(), strict=True)))
    if len(names) == len(by_name) == 1 and ONLY_CHANNEL in (*names, *by_name):
        return replace(case, images={names[0]: case.first_image})
    raise InputError(
        f"{case.first_image}: case '{case.name}' has the channels {', '.join(case.images)}, but {', '.join(names)} "
        "are needed. Add the missing file, or list the files in a CSV with one image_NAME column a channel."
    )


def read_case_image(case: Case) -> Image:
    """The case's files as the channels of one image, on the first file's grid."""
    first, *others = (without_alpha(read_image(path)) for path in case.images.values())
    for image, path in zip(others, list(case.images.values())[1:], strict=True):
        require_same_grid(image.grid, path, first.grid, case.first_image)
    first = first.uncalibrated() if case.in_pixels else first
    if not others:
        return keep_layers(first, case.layers)
    return first.like(np.moveaxis(np.concatenate([image.upright() for image in (first, *others)]), 0, -1))


def without_alpha(image: Image) -> Image:
    if image.affine is None and image.channels in (2, 4) and image.array.dtype == np.uint8:
        return replace(image, array=image.array[..., :-1])
    return image


def require_same_grid(grid: Grid, path: Path, reference: Grid, reference_path: Path) -> None:
    if not grid.matches(reference):
        raise InputError(
            f"{path}: its grid ({grid}) is not that of {reference_path} ({reference}). "
            "Check that the files belong together, or resample one onto the other."
        )


def safe_file_name(name: str) -> str:
    """A case's name as a file name that stays inside its folder on any system."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name)
