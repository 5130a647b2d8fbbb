"""Which cases train and which validate. No patient, and no run of near-duplicate images, lies on both sides."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.core.parallel import ordered_map
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.names import SPLIT_WORDS
from speckseg.data.patients.duplicates import Thumbnail, copy_groups, duplicate_groups, thumbnail
from speckseg.data.patients.groups import is_identified, joined, largest_group, with_blanks_filled, without_identifiers

_USUAL_FOLDS = 5
_VALIDATION_SHARE = 0.2
_MAX_VALIDATION_CASES = 100
_NUMBERED_GROUP = re.compile(r"(?:like |of )?(.*?)(\d{0,9})(\D*)", re.DOTALL)
_COPY_LIKENESS = 0.98
_SAME_IMAGE_LIKENESS = 0.9999


def with_groups(cases: Sequence[Case], thumbnails: Sequence[Thumbnail]) -> list[Case]:
    """Give every case a group, and join the groups that hold near copies of each other."""
    has_groups = any(case.group for case in cases)
    if not all(map(is_identified, cases)):
        cases = _with_look_alikes(cases, duplicate_groups([case.name for case in cases], thumbnails).tolist())
    if not has_groups:  # Then the look-alikes include every copy.
        return with_blanks_filled(cases)
    copies = joined(cases, copy_groups(thumbnails, _COPY_LIKENESS).tolist(), joins_identified=True)
    if _has_collapsed(copies, cases):
        copies = joined(cases, copy_groups(thumbnails, _SAME_IMAGE_LIKENESS).tolist(), joins_identified=True)
    return with_blanks_filled(copies)


def _with_look_alikes(cases: Sequence[Case], numbers: Sequence[int]) -> list[Case]:
    """A case without a group takes that of its look-alikes, and inferred groups join theirs."""
    group_of: dict[int, str] = {}
    for case, number in sorted(zip(cases, numbers, strict=True), key=lambda pair: not pair[0].group):
        group_of.setdefault(number, case.group or f"like {case.name}")
    cases = [
        case if case.group else replace(case, group=group_of[number], group_is_inferred=True)
        for case, number in zip(cases, numbers, strict=True)
    ]
    alike = joined(cases, numbers, joins_identified=False)
    return cases if _has_collapsed(alike, cases) else alike


def _has_collapsed(after: Sequence[Case], before: Sequence[Case]) -> bool:
    """Slices of different people look alike, and a chain of them would join most of the patients."""
    return largest_group(after) > max(len(after) / 2, largest_group(before))


def require_patients_apart(cases: Sequence[Case], fold: int | None) -> None:
    """Refuse a given split that puts one patient on two sides. A group that is only inferred is no ground for that."""
    sides: dict[str | None, dict[str, str]] = defaultdict(dict)
    for case in cases:
        held_out = case.fold == fold if fold is not None else case.split == "val"
        if is_identified(case) and (fold is None or case.fold is not None or case.split == "test"):
            side = "test" if case.split == "test" else "val" if held_out else "train"
            sides[case.group].setdefault(side, case.name)
    raise_problems(
        [
            f"The patient '{group}' has cases in {' and '.join(sorted(found))}, such as "
            f"{' and '.join(found[side] for side in sorted(found))}. Keep each patient on one side, or give each row "
            "of a CSV its true patient."
            for group, found in sides.items()
            if "train" in found and len(found) > 1
        ]
    )


def assign_splits(
    cases: Sequence[Case], fold: int | None, has_lesions: Callable[[Case], bool], is_growing: bool = False
) -> list[Case]:
    """Mark grouped cases 'train' or 'val': by `fold`, as the data set does, or by a split that no seed changes.

    In a set that `is_growing`, a case's side does not depend on which others have masks yet.
    """
    if fold is not None:
        cases = with_folds(cases)
        held_out = {case.name for case in _in_fold(cases, fold)}
    else:
        hold_out = _hold_out_by_name if is_growing else _hold_out
        held_out = {case.name for case in cases if case.split == "val"} or hold_out(cases, has_lesions)
    if len(held_out) == len(cases):
        raise InputError("Every case is a validation case, so none is left to train on. Mark some as 'train'.")
    return without_identifiers([replace(case, split="val" if case.name in held_out else "train") for case in cases])


def select_cases(cases: Sequence[Case], split: str | None, fold: int | None) -> list[Case]:
    """The cases that --split and --fold ask for."""
    if fold is not None:
        cases = [case for case in cases if case.split != "test"]
        if all(case.fold is None for case in cases):
            cases = with_folds(_grouped_by_reading(cases))
        cases = _in_fold(cases, fold)
    if split is not None:
        if split.casefold() not in SPLIT_WORDS:
            raise unknown_name("split", split, ("train", "val", "test"))
        cases = [case for case in cases if case.split == SPLIT_WORDS[split.casefold()]]
        if not cases:
            raise InputError(f"No case is marked '{split}'. A model's split is the CSV MODEL/run/split.csv.")
    return list(cases)


def _grouped_by_reading(cases: Sequence[Case]) -> list[Case]:
    if not cases or not all(case.images for case in cases):
        raise InputError("--fold needs the data set that the model was trained on, not its masks alone.")
    return with_groups(cases, list(ordered_map(lambda case: thumbnail(read_case_image(case)), cases)))


def _in_fold(cases: Sequence[Case], fold: int) -> list[Case]:
    chosen = [case for case in cases if case.fold == fold]
    if not chosen:
        known = ", ".join(map(str, sorted({case.fold for case in cases if case.fold is not None})))
        raise InputError(f"No case is in fold {fold}. The folds are {known}.")
    return chosen


def _shuffled_groups(cases: Sequence[Case]) -> list[tuple[str | None, int]]:
    sizes = Counter(case.group for case in cases)
    return sorted(sizes.items(), key=lambda pair: _lot(str(pair[0])))


def _lot(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest())


def merge_given_folds(cases: Sequence[Case], count: int) -> list[Case]:
    """A data set's given folds as `count` of them, numbered from 0. Ten subsets make five folds of two."""
    given = {case.fold for case in cases if case.fold is not None and case.split != "test"}
    if given and (len(given) % count or len({fold % count for fold in given}) < count):
        listed = ", ".join(map(str, sorted(given)))
        raise InputError(
            f"The data set has its own folds ({listed}), which do not make {count}. Number them from 0, and ask for "
            f"{len(given)} folds."
        )
    return [case if case.fold is None else replace(case, fold=case.fold % count) for case in cases]


def with_folds(cases: Sequence[Case], count: int = _USUAL_FOLDS) -> list[Case]:
    """Deal whole groups into folds of like size, unless the data set comes with folds."""
    if any(case.fold is not None for case in cases):
        return list(cases)
    fold_sizes = [0] * count
    fold_of = {}
    for group, size in sorted(_shuffled_groups(cases), key=lambda pair: -pair[1]):
        fold_of[group] = fold_sizes.index(min(fold_sizes))
        fold_sizes[fold_of[group]] += size
    return [replace(case, fold=fold_of[case.group]) for case in cases]


def _hold_out_by_name(cases: Sequence[Case], has_lesions: Callable[[Case], bool]) -> set[str]:
    """The groups whose names draw the lot. While one side would have no lesion, a group stands in there."""
    held_out = {case.group for case in cases if _draws_validation(str(case.group))}
    diseased = [group for group, _ in _shuffled_groups(list(filter(has_lesions, cases)))]
    if diseased and held_out.issuperset(diseased):
        held_out.remove(diseased[-1])
    elif len(diseased) > 1 and held_out.isdisjoint(diseased):
        held_out.add(diseased[0])
    return {case.name for case in cases if case.group in held_out}


def _draws_validation(group: str) -> bool:
    """One name in five does, and exactly one of five running numbers, since people label in that order."""
    match = _NUMBERED_GROUP.fullmatch(group)
    assert match is not None
    every = round(1 / _VALIDATION_SHARE)
    block, place = divmod(int(match[2] or 1) - 1, every)
    return _lot(f"{match[1]}{block}{match[3]}") % every == place


def _hold_out(cases: Sequence[Case], has_lesions: Callable[[Case], bool]) -> set[str]:
    """A fifth of the groups with lesions and a fifth of the others, so that both sides see both kinds."""
    share = min(_VALIDATION_SHARE, _MAX_VALIDATION_CASES / len(cases))
    with_lesions = {case.group for case in cases if has_lesions(case)}
    held_out = set()
    for diseased in (True, False):
        groups = [pair for pair in _shuffled_groups(cases) if (pair[0] in with_lesions) == diseased]
        room = round(share * sum(size for _, size in groups))
        chosen = set()
        for group, size in groups:
            if size <= room:
                chosen.add(group)
                room -= size
        if diseased and not chosen and len(groups) > 1:
            chosen.add(min(groups, key=lambda pair: pair[1])[0])
        held_out |= chosen
    return {case.name for case in cases if case.group in held_out}
