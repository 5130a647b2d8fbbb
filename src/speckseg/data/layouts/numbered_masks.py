"""Masks that come as one numbered file for each lesion: X_mask.png, X_mask_1.png, X_mask_2.png."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.data.names import Name, folded, parse_stem, split_number
from speckseg.io.files import stem

_LESION_WORD = re.compile(r"[ _.-]?(?:lesion|nodule|tumou?r|polyp|roi|part)$")


def marked_if_numbered(names: Sequence[Name]) -> list[Name]:
    """Mark X_mask_1 as a mask of X. Where nothing speaks for that, as for liver_seg_1, it stays an image."""
    cores = {(name.folders, folded(name.core)) for name in names}
    masked = {folded(name.core) for name in names if name.is_mask}
    mask_folders = {name.path.parent for name in names if name.marked_as_mask}

    def marked(name: Name) -> Name:
        base, number = split_number(stem(name.path))
        if number is None or name.is_mask or folded(name.core) in masked:
            return name
        core, says_mask = parse_stem(base)
        if says_mask and ((name.folders, folded(core)) in cores or name.path.parent in mask_folders):
            return replace(name, core=core, marked_as_mask=True)
        return name

    return list(map(marked, names))


def in_order_of_number(masks: Sequence[Path], case_name: str) -> list[Path]:
    """The masks of one case, if they differ only in a number. Nothing if they may be of classes or of readers."""
    numbered = {}
    bases = set()
    for mask in masks:
        is_whole = folded(parse_stem(stem(mask))[0]) == folded(case_name)
        base, number = (stem(mask), None) if is_whole else split_number(stem(mask))
        bases.add((mask.parent, folded(base)))
        numbered[-1 if number is None else number] = mask
    if len(bases) > 1 or len(numbered) < len(masks):
        return []
    core = parse_stem(bases.pop()[1])[0]
    names_case = bool({core, _LESION_WORD.sub("", core)} & {"", folded(case_name)})
    return [numbered[number] for number in sorted(numbered)] if names_case else []


def parts_by_first_mask(masks: Sequence[Path]) -> dict[Path, list[Path]]:
    """For masks without images: each case's first mask, and the numbered ones beside it."""
    by_stem = {(mask.parent, folded(stem(mask))): mask for mask in masks}
    parts: dict[Path, list[Path]] = defaultdict(list)
    for mask in sorted(masks, key=lambda mask: split_number(stem(mask))[1] or 0):
        base, number = split_number(stem(mask))
        first = by_stem.get((mask.parent, folded(base)))
        if first and number is not None and parse_stem(base)[1]:
            parts[first].append(mask)
    further = {mask for found in parts.values() for mask in found}
    return {mask: parts[mask] for mask in masks if mask not in further}
