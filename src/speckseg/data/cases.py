"""A case, and a data set of them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from speckseg.core.errors import unknown_name

ONLY_CHANNEL = "image"
"""The channel name of a case that is one file."""
MAX_CASES = 200_000
_MAX_NAME_CHARACTERS = 60

Alignment = Literal["grid", "rigid"]
MissingMasks = Literal["unlabelled", "healthy"]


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
    align: Alignment | None = None
    """How files on other grids are brought onto the first channel's. Without it they are refused."""
    prompt_file: Path | None = None
    """Its annotation, if that marks something with a box or a point alone."""
    is_presumed_healthy: bool = False
    """Whether it has no shapes, in a format that takes such an image for healthy."""

    @property
    def first_image(self) -> Path:
        return next(iter(self.images.values()))

    @property
    def masks(self) -> tuple[Path, ...]:
        return (self.mask, *self.further_masks) if self.mask else ()

    def with_masks(self, masks: Sequence[Path]) -> Case:
        return replace(self, mask=masks[0] if masks else None, further_masks=tuple(masks[1:]))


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
    notes: list[str] = field(default_factory=list)
    """Where finding the cases took a judgement."""
    is_being_labelled: bool = False
    """Whether masks were approved in `speckseg label`, so that the images without one are unlabelled."""

    @property
    def is_complete(self) -> bool:
        """Whether every mask has its image, and every image its mask, but for those held back for a test."""
        lacking = [case for case in self.cases if not case.mask]
        has_masks = len(lacking) < len(self.cases)
        are_held_back = not any(case.mask and case.split == "test" for case in self.cases)
        return has_masks and not self.stray_masks and all(case.split == "test" and are_held_back for case in lacking)

    def channel_names(self) -> list[str]:
        """The channels that at least half of the cases have, so that a case that lacks one can be named."""
        cases = [case for case in self.cases if case.mask or not self.is_being_labelled]
        counts = Counter(name for case in cases for name in case.images)
        enough = min(len(cases) / 2, max(counts.values(), default=0))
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


def as_alignment(text: str | None) -> Alignment | None:
    """The value of --align, checked."""
    return _chosen("--align", text, get_args(Alignment))


def as_missing_masks(text: str | None) -> MissingMasks | None:
    """The value of --missing-masks, checked."""
    return _chosen("--missing-masks", text, get_args(MissingMasks))


def _chosen[Choice: str](option: str, text: str | None, choices: Sequence[Choice]) -> Choice | None:
    if text is not None and text not in choices:
        raise unknown_name(f"value of {option}", text, choices)
    return next((choice for choice in choices if choice == text), None)


def safe_file_name(name: str) -> str:
    """A case's name as a file name that stays inside its folder on any system."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.', "_", name)


def distinct_file_names(names: Iterable[str]) -> dict[str, str]:
    """For each name, a file name that is distinct on any file system, however alike or long the names are."""
    file_names = {}
    taken = set()
    for position, name in enumerate(names, 1):
        file_name = safe_file_name(name)[:_MAX_NAME_CHARACTERS]
        while file_name.casefold() in taken:
            file_name += f"-{position}"
        taken.add(file_name.casefold())
        file_names[name] = file_name
    return file_names
