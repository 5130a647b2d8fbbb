"""Where names pair too little: tell masks by what files hold, and pair them by the part of the name that varies."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from speckseg.data.cases import ONLY_CHANNEL, Case, Dataset
from speckseg.data.layouts.folders import pair_files
from speckseg.data.layouts.mask_content import content_of, holds_mask
from speckseg.data.masks.entries import entry_path, mask_file
from speckseg.data.names import folded, parse_name, parse_stem, shared_start
from speckseg.data.patients.groups import with_named_patients
from speckseg.io.files import RASTER_EXTENSIONS, extension, stem

_FAMILIES_TRIED = 6
_SAMPLED_FILES = 5
_MIN_PAIRED_SHARE = 0.8
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_LAST_WORD = re.compile(r"(?:^|[ _.-])([^\W\d_]+\d{0,2})$")

type _Tokens = tuple[str, ...]


def pair_by_evidence(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset:
    by_name = pair_files(root, files, known_channels)
    if by_name.is_complete or not files:
        return by_name
    masks, maps = _masks_and_maps(files, by_name)
    files = [path for path in files if path not in maps]
    dataset = pair_files(root, files, known_channels) if maps else by_name
    if masks and _pairs_well(by_content := pair_files(root, files, known_channels, masks=masks), masks):
        dataset = by_content
        dataset.notes.append(f"{len(masks)} files, such as {min(masks)}, are taken for masks by what they hold.")
    elif len(dataset.stray_masks) >= len(dataset.named_masks):  # No mask has found its one image.
        dataset = _by_varying_part(root, files, masks | dataset.named_masks.keys(), known_channels) or dataset
    if not any(case.mask for case in dataset.cases) and not dataset.notes:
        return by_name
    if maps:
        dataset.unused += sorted(maps)
        dataset.notes.append(f"{len(maps)} maps of regions, such as {min(maps)}, are passed over.")
    return dataset


def _masks_and_maps(files: Sequence[Path], by_name: Dataset) -> tuple[set[Path], set[Path]]:
    """Judged by a sample of each large family: the files of one folder, or those with one last word."""
    paired = {path for case in by_name.cases if case.mask for path in case.images.values()}
    masks: set[Path] = set()
    maps: set[Path] = set()
    for key in (_folder, _last_word):
        families = [family for name, family in _grouped(files, key).items() if name and 1 < len(family) < len(files)]
        to_try = _FAMILIES_TRIED
        for family in sorted(families, key=len, reverse=True):
            if not to_try or masks.issuperset(family) or (not by_name.stray_masks and paired.issuperset(family)):
                continue
            content = _content_of_all(family)
            if content == "map":
                maps.update(family)
            elif content == "mask":
                masks.update(family)
            else:
                to_try -= 1
    return masks - by_name.named_masks.keys() - maps, maps


def _content_of_all(family: Sequence[Path]) -> str | None:
    first, *others = _sample(family)
    content = content_of(first)
    return content if content != "image" and all(content_of(path) == content for path in others) else None


def _sample(files: Sequence[Path]) -> Sequence[Path]:
    return files[:: -(-len(files) // _SAMPLED_FILES)]


def _folder(path: Path) -> str:
    return str(path.parent)


def _last_word(path: Path) -> str:
    match = _LAST_WORD.search(folded(stem(path)))
    return match[1] if match else ""


def _grouped[Key](files: Iterable[Path], key: Callable[[Path], Key]) -> dict[Key, list[Path]]:
    groups = defaultdict(list)
    for path in files:
        groups[key(path)].append(path)
    return groups


def _pairs_well(dataset: Dataset, masks: Collection[Path]) -> bool:
    """Whether the masks found their images, and those are not masks too."""
    images = [case.first_image for case in dataset.cases if case.mask]
    paired_count = sum(dataset.named_masks.get(mask, False) for mask in masks)
    is_mostly_paired = paired_count >= _MIN_PAIRED_SHARE * len(masks)
    has_few_strays = len(dataset.stray_masks) <= (1 - _MIN_PAIRED_SHARE) * len(masks)
    has_several_masks = len(images) < sum(dataset.named_masks.values())  # Their own message says what to do.
    return is_mostly_paired and (has_few_strays or has_several_masks) and not all(map(holds_mask, _sample(images)))


def _by_varying_part(
    root: Path, files: Sequence[Path], masks: Collection[Path], known_channels: Collection[str]
) -> Dataset | None:
    """Pair Zmap_014_ADC with 014_lesion. Several folders of volumes that pair alike are channels."""
    cases: list[Case] = []
    stray = []
    for split, its_files in _grouped(files, lambda path: parse_name(path, root).split).items():
        images = [path for path in its_files if path not in masks]
        its_masks = [path for path in its_files if path in masks]
        shares_folder = not {path.parent for path in images}.isdisjoint(path.parent for path in its_masks)
        key = _last_word if shares_folder else _folder
        channels = [_Family(name, found) for name, found in _grouped(images, key).items()]
        classes = [_Family(name, found) for name, found in _grouped(its_masks, key).items()]
        if not (_are_channels(channels, bool(masks), known_channels) and _are_classes(classes, channels[0])):
            return None
        for part, first in channels[0].files.items():
            by_channel = {family.name: family.files[part] for family in channels}
            own = {family.name: family.files[part] for family in classes if part in family.files}
            name = stem(first) if len(channels) == 1 else channels[0].shared_name(part, channels[1])
            case = Case(name, by_channel if len(channels) > 1 else {ONLY_CHANNEL: first}, split=split)
            paths = [entry_path(path, parse_stem(kind)[0] or kind) for kind, path in own.items()]
            cases.append(case.with_masks(paths if len(classes) > 1 else list(own.values())))
        stray += [path for family in classes for part, path in family.files.items() if part not in channels[0].files]
    if len({folded(case.name) for case in cases}) < len(cases):
        cases = [replace(case, name=f"{case.split}_{case.name}") for case in cases]
    example = next((case for case in cases if case.mask), cases[0])
    if example.mask and holds_mask(example.first_image):
        return None
    listed = ", ".join(str(mask_file(path)) for path in (*example.images.values(), *example.masks))
    return Dataset(
        root,
        with_named_patients(cases),
        [f"{path}: this mask has no image of its name. Add the image, or remove the mask." for path in stray],
        named_masks={path: path not in stray for path in masks},
        notes=[f"Files are paired by the part of their names that varies. One case is {listed}."],
    )


class _Family:
    """Files whose names differ in one stretch."""

    def __init__(self, key: str, paths: Sequence[Path]) -> None:
        self.name = Path(key).name
        names = [tuple(_TOKEN.findall(stem(path))) for path in paths]
        self.before: _Tokens = shared_start(names)
        self.after: _Tokens = shared_start([name[len(self.before) :][::-1] for name in names])[::-1]
        parts = (name[len(self.before) : len(name) - len(self.after)] for name in names)
        self.files = {tuple(map(folded, part)): path for part, path in zip(parts, paths, strict=True)}
        self.is_sound = 1 < len(self.files) == len(paths)

    def agrees_with(self, other: _Family) -> bool:
        """False where both give one word a number, and not the same, as P1_slice3 and P2_slice3 do."""
        own, others = self._numbers(), other._numbers()
        return self.is_sound and other.is_sound and all(others.get(word, own[word]) == own[word] for word in own)

    def shared_name(self, part: _Tokens, other: _Family) -> str:
        """The varying part, with what both families say around it."""
        before = [token for token in self.before if token in other.before]
        return "_".join([*before, *part, *shared_start([self.after, other.after])])

    def _numbers(self) -> dict[str, int]:
        pairs = (*pairwise(("", *self.before)), *pairwise(("#", *self.after)))
        return {folded(word): int(token) for word, token in pairs if token.isdecimal()}


def _are_channels(families: Sequence[_Family], has_masks: bool, known_channels: Collection[str]) -> bool:
    if not families or not all(map(families[0].agrees_with, families)):
        return False
    names = {folded(family.name) for family in families}
    if len(families) == 1:
        return has_masks
    if len(names) < len(families) or any(family.files.keys() != families[0].files.keys() for family in families):
        return False
    # A second folder of pictures is more likely overlays, which would give the masks away.
    are_volumes = not any(extension(path) in RASTER_EXTENSIONS for family in families for path in family.files.values())
    return (has_masks and are_volumes) or len(names.intersection(map(folded, known_channels))) > 1


def _are_classes(families: Sequence[_Family], images: _Family) -> bool:
    return len({family.name for family in families}) == len(families) and all(
        family.agrees_with(images)
        and len(family.files.keys() & images.files.keys()) >= _MIN_PAIRED_SHARE * len(family.files)
        for family in families
    )
