"""What the several masks of a case stand for: its single lesions, or classes that their paths name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speckseg.data.layouts.numbered_masks import in_order_of_number
from speckseg.data.masks.entries import entry_path
from speckseg.data.names import folded, is_role_folder, names_reader, parse_stem, split_number
from speckseg.io.files import stem


@dataclass(frozen=True)
class CaseMasks:
    base: str
    """What the case's files are called, less any ending."""
    image: Path
    masks: Sequence[Path]


def arrange_masks(root: Path, cases: Sequence[CaseMasks], problems: list[str]) -> list[list[Path]]:
    """Each case's masks, with their class if they have one. Masks that nothing tells apart add to `problems`."""
    numbered = [in_order_of_number(case.masks, case.base) if len(case.masks) > 1 else case.masks for case in cases]
    if all(parts or not case.masks for case, parts in zip(cases, numbered, strict=True)):
        return list(map(list, numbered))
    kinds = _kinds(root, cases)
    if _are_single_lesions(cases, kinds):
        return [list(case.masks) for case in cases]
    if all(map(all, kinds)) and all(len(set(map(folded, names))) == len(names) for names in kinds):
        bases = _without_part_numbers({name for names in kinds for name in names})
        return [
            [entry_path(mask, bases[name]) for mask, name in zip(case.masks, names, strict=True)]
            for case, names in zip(cases, kinds, strict=True)
        ]
    for case, parts in zip(cases, numbered, strict=True):
        if case.masks and not parts:
            listed = ", ".join(map(str, case.masks))
            problems.append(f"{case.image}: several masks fit it ({listed}). Keep one, or list the pairs in a CSV.")
    return [list(parts or case.masks[:1]) for case, parts in zip(cases, numbered, strict=True)]


def _kinds(root: Path, cases: Sequence[CaseMasks]) -> list[list[str]]:
    """What each mask's path says beyond its case: in its own name if that tells them apart, or else in folders."""
    endings = [[_ending(mask, case) for mask in case.masks] for case in cases]
    if all(all(names) and len(set(names)) == len(names) for names in endings):
        return endings
    folders = [[_own_folders(root, mask, case) for mask in case.masks] for case in cases]
    shared = set.intersection(*(set(names) for of_case in folders for names in of_case))
    has_one_ending = len({name for names in endings for name in names}) == 1
    return [
        [
            "_".join(filter(None, [*(name for name in names if name not in shared), "" if has_one_ending else ending]))
            for names, ending in zip(of_case, its_endings, strict=True)
        ]
        for of_case, its_endings in zip(folders, endings, strict=True)
    ]


def _ending(mask: Path, case: CaseMasks) -> str:
    text = stem(mask)
    for own in filter(None, (stem(case.image), case.base, case.image.parent.name)):
        text, count = re.subn(rf"(?<![^\W_]){re.escape(own)}(?![^\W_])", "", text, count=1, flags=re.IGNORECASE)
        if count:
            break
    return parse_stem(text.strip(" _.-"))[0].strip(" _.-")


def _own_folders(root: Path, mask: Path, case: CaseMasks) -> list[str]:
    of_case = {folded(name) for name in (*case.image.relative_to(root).parts, case.base)}
    names = [parse_stem(name)[0] for name in mask.relative_to(root).parts[:-1] if not is_role_folder(name)]
    return [name for name in names if folded(name) not in of_case]


def _are_single_lesions(cases: Sequence[CaseMasks], kinds: Sequence[Sequence[str]]) -> bool:
    """Whether each case has a folder of files whose names are mere numbers or codes, and no classes."""
    folders = [{mask.parent for mask in case.masks} for case in cases if case.masks]
    if any(len(own) > 1 for own in folders) or len(set().union(*folders)) < max(2, len(folders)):
        return False
    uses = Counter(name for names in kinds for name in names)
    if all(name.isdecimal() for name in uses):
        return min(uses.values()) < len(folders) or max(uses.values()) == 1
    return max(uses.values()) == 1 and all(re.search(r"\d", name) and not names_reader(name) for name in uses)


def _without_part_numbers(kinds: set[str]) -> dict[str, str]:
    """MA_1, MA_2 and HE_1 are two classes. class_1 and class_2 are two as well."""
    bases = {kind: split_number(kind)[0] for kind in kinds}
    are_parts = 1 < len(set(bases.values())) < len(kinds) and not any(map(names_reader, kinds))
    return bases if are_parts and all(base != kind for kind, base in bases.items()) else {kind: kind for kind in kinds}
