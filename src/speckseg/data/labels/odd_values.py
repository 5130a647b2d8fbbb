"""Mask values that are no class though they are not 0: backgrounds, stray voxels and marks of uncertainty."""

from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path
from statistics import median

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.labels.mask_facts import MaskFacts, ValueSurvey
from speckseg.data.masks.shades import NEAR_WHITE, solid_values
from speckseg.data.masks.store import MASK_STORE
from speckseg.data.masks.values import value_text, values_text

_MIN_SURROUNDED_SHARE = 0.8
_MIN_MASKS_FOR_RARITY = 3
_MAX_RARE_SHARE = 0.05
_MAX_STRAY_SIZE_SHARE = 0.25
_MAX_SPECK_VOXELS = 32
_UNCERTAIN = 255
_MAX_COUNTED_LABEL = 40
"""Above this, values are more likely greys that were spread out to be seen, with 255 as the last."""


def background_values(survey: ValueSurvey) -> set[int]:
    """The values that surround the others in masks without any 0, as ilastik's 1 or a colour map's purple do."""
    sharp = [mask for mask in survey.masks if not mask.graded]
    surrounds = Counter(mask.surround for mask in sharp if mask.surround)
    beside_zero = {value for mask in sharp if mask.has_zero for value in mask.values}
    around_others = {mask.surround for mask in sharp if len(mask.values) > 1}
    return {
        int(value)
        for value, count in surrounds.items()
        if value in around_others - beside_zero and count >= _MIN_SURROUNDED_SHARE * survey.files_with_value[value]
    }


def require_dark_background(survey: ValueSurvey, min_border_share: float = 0) -> None:
    """Refuse a set in which most masks have no background of 0."""
    lit = [mask for mask in survey.lit_all_round if mask.has_zero and mask.lit_border_share >= min_border_share]
    if 2 * len(lit) > sum(mask.has_zero for mask in survey.masks):
        raise InputError(
            f"Most masks, such as {lit[0].path}, are lit in every corner, as if the lesions were black on white. "
            "Invert them or, if the lit part holds the target, name its value with --label."
        )
    filled = [mask for mask in survey.masks if not mask.has_zero and mask.is_many_valued]
    if 2 * len(filled) > len(survey.masks):
        raise InputError(
            f"Most masks, such as {filled[0].path}, hold {values_text(filled[0].values)} and no 0, so the background "
            "is not known. Name the value of each class with --label."
        )


def require_none_inverted(survey: ValueSurvey) -> None:
    """Refuse the odd masks that are lit all round, in a set whose other targets keep clear of the border."""
    if survey.targets_reach_border or len(survey.lit_all_round) == len(survey.masks):
        return
    raise_problems(
        [
            f"{mask.path}: it is lit in every corner, unlike other masks, as if it were black on white or had another "
            "background. Save it with a background of 0 or, if it is right, name the target's value with --label."
            for mask in survey.lit_all_round
        ]
    )


def require_no_uncertain_mark(survey: ValueSurvey, named: Collection[int]) -> None:
    """255 beside labels that count from 1 marks uncertain voxels in many data sets, and a class in some."""
    others = sorted(survey.files_with_value.keys() - {_UNCERTAIN})
    is_unnamed = _UNCERTAIN in survey.files_with_value and _UNCERTAIN not in named
    if not is_unnamed or not others or others[-1] > _MAX_COUNTED_LABEL:
        return
    example = next(mask.path for mask in survey.masks if _UNCERTAIN in mask.values)
    raise InputError(
        f"Masks such as {example} hold 255, in a set whose other labels are {values_text(others)}. If 255 marks "
        f"uncertain voxels, add --ignore-label 255. If it is a class, give each class with --label, as in --label "
        f"{value_text(others[0])} --label 255, or join them, as in --label lesion={value_text(others[0])},255."
    )


def rare_values(survey: ValueSurvey) -> dict[int, list[MaskFacts]]:
    """The values that few of many masks hold, each with those masks."""
    labelled = [mask for mask in survey.masks if mask.values]
    if len(labelled) < _MIN_MASKS_FOR_RARITY:
        return {}
    most_files = max(1, _MAX_RARE_SHARE * len(labelled))
    holders = defaultdict(list)
    for mask in labelled:
        for value in mask.voxels:
            is_white_among_shades = survey.graded_example and NEAR_WHITE <= value <= 255
            if survey.files_with_value[value] <= most_files and not is_white_among_shades:
                holders[int(value)].append(mask)
    return holders


def stray_values(survey: ValueSurvey, known: Collection[int], doubtful: list[str]) -> set[int]:
    """The rare values that are scattered over a few voxels, in masks that also hold the usual values.

    A rare value that is as small but may be a lesion adds to `doubtful`. `known` values are classes, however rare.
    """
    rare = {value: masks for value, masks in rare_values(survey).items() if value not in known}
    usual_sizes = [mask.lit_voxels for mask in survey.without(rare).masks if mask.lit_voxels]
    if survey.is_two_valued or survey.may_number_lesions or not usual_sizes:
        return set()
    most_voxels = _MAX_STRAY_SIZE_SHARE * median(usual_sizes)
    small = {value: masks for value, masks in rare.items() if all(mask.voxels[value] <= most_voxels for mask in masks)}
    paths = {mask.path for masks in small.values() for mask in masks}
    solid = {path: solid_values(MASK_STORE.read(path).image.array) for path in paths}
    stray_voxels: Counter[Path] = Counter()
    for value, masks in small.items():
        stray_voxels.update({mask.path: mask.voxels[value] for mask in masks})
    strays = set()
    for value, masks in sorted(small.items()):
        is_scattered = all(value not in solid[mask.path] for mask in masks)
        is_minor = all(stray_voxels[mask.path] <= min(most_voxels, mask.lit_voxels / 2) for mask in masks)
        if is_scattered and is_minor:
            strays.add(value)
        elif all(mask.voxels[value] <= _MAX_SPECK_VOXELS for mask in masks):
            doubtful.append(
                f"{masks[0].path}: {masks[0].voxels[value]} of its voxels hold {value_text(value)}, a value that only "
                f"{len(masks)} of {len(survey.masks)} masks hold. If they are a slip, add --ignore-label "
                f"{value_text(value)}. If they are a lesion, give every class with --label."
            )
    return strays
