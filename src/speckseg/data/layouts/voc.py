"""Pascal VOC's layout, which CVAT's and labelme's exports of masks share: JPEGImages/ and SegmentationClass/."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from speckseg.core.errors import InputError
from speckseg.data.cases import Case, Dataset
from speckseg.data.layouts.folders import pair_files
from speckseg.data.masks.colours import colour_value
from speckseg.data.names import SPLIT_WORDS, distinct_names, folded, parse_name
from speckseg.io.failures import naming_file
from speckseg.io.files import stem

_MASK_FOLDERS = ("SegmentationClassPNG", "SegmentationClass")
_IMAGE_FOLDER = "JPEGImages"
_VOID = 255
_VOID_COLOUR = [224, 224, 192]
_LABEL_LINE = re.compile(r"([^:]+):(?: *(\d+) *, *(\d+) *, *(\d+) *)?(?::.*)?")


def read(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset | None:
    folders = {path: path.relative_to(root).parts[:-1] for path in files}
    mask_folder = next((name for name in _MASK_FOLDERS if any(name in parts for parts in folders.values())), None)
    if mask_folder is None:
        return None
    masks = [path for path, parts in folders.items() if mask_folder in parts]
    # Beside the masks lie those of single objects, and pictures of both.
    images = [path for path, parts in folders.items() if not any(part.startswith("Segmentation") for part in parts)]
    images = [path for path in images if not parse_name(path, root).in_mask_folder]
    roles = {mask_folder: "masks", _IMAGE_FOLDER: "images"}
    aliases = {
        path: root.joinpath(*(roles.get(part, part) for part in folders[path]), path.name) for path in (*images, *masks)
    }
    if images:
        dataset = pair_files(root, list(aliases), known_channels, aliases)
    else:
        names = distinct_names(masks)
        dataset = Dataset(root, [Case(name, {}, mask) for name, mask in zip(names, masks, strict=True)])
    homes = {path: root.joinpath(*folders[path][: folders[path].index(mask_folder)]) for path in masks}
    lists = {home: _listed_splits(home) for home in set(homes.values())}
    is_listed = {name for splits in lists.values() for name in splits}
    cases, unused = [], [path for path in files if path not in aliases]
    for case in dataset.cases:
        if case.mask in homes:
            assert case.mask is not None
            split = lists[homes[case.mask]].get(folded(stem(case.mask)))
            cases.append(replace(case, split=split or case.split))
        elif is_listed and folded(stem(case.first_image)) not in is_listed:  # It serves another of VOC's tasks.
            unused += case.images.values()
        else:
            splits = (found.get(folded(stem(case.first_image))) for found in lists.values())
            cases.append(replace(case, split=next(filter(None, splits), case.split)))
    return replace(dataset, cases=cases, class_names=_class_names(homes[masks[0]], masks[0]), unused=unused)


def _listed_splits(home: Path) -> dict[str, str | None]:
    """Each name in ImageSets/Segmentation, with its split if its list is one."""
    splits: dict[str, str | None] = {}
    for path in sorted(home.glob("ImageSets/Segmentation/[!.]*.txt")):
        for line in _lines(path):
            name = folded(line.rpartition("/")[2])
            splits[name] = splits.get(name) or SPLIT_WORDS.get(path.stem.casefold())
    return splits


def _class_names(home: Path, example: Path) -> dict[int, str]:
    """By index for masks with a palette, and by colour for others."""
    with naming_file(example), Image.open(example) as picture:
        is_coloured = picture.mode in ("RGB", "RGBA")
        has_void = picture.mode == "P" and (picture.getpalette() or [])[3 * _VOID :] == _VOID_COLOUR
    names = dict(enumerate(_lines(home / "class_names.txt")))
    labels = [line for line in _lines(home / "labelmap.txt") if not line.startswith("#")]
    # CVAT gives the background the index 0, wherever it is listed.
    for index, line in enumerate(sorted(labels, key=lambda line: not line.startswith("background:"))):
        if not (match := _LABEL_LINE.fullmatch(line)):
            raise InputError(f"{home / 'labelmap.txt'}: '{line}' is not NAME:R,G,B::. Correct or remove it.")
        names[colour_value(*map(int, match.groups()[1:])) if is_coloured and match[2] else index] = match[1].strip()
    names.pop(0, None)
    return names | {_VOID: "ignore"} if has_void else names


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with naming_file(path):
        return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
