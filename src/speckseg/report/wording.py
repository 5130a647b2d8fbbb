"""Figures as words and cells."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from speckseg.evaluation.records import LesionScore
from speckseg.report.page import Cell

_TITLES = {
    "dice": "Dice",
    "iou": "IoU",
    "hd": "HD ({unit})",
    "hd95": "HD95 ({unit})",
    "nsd": "NSD",
    "lesion_dice": "Lesion Dice",
    "lesion_hd95": "Lesion HD95 ({unit})",
    "lesion_f1": "Lesion F1",
    "false_positives_per_case": "False alarms a case",
    "aupr": "Pixel AUPR",
    "froc": "FROC",
    "mdice": "mDice",
    "miou": "mIoU",
    "weighted_f": "Weighted F",
    "s_measure": "S-measure",
    "max_e": "max E",
    "mae": "MAE",
}
_MIN_LESIONS_A_SIDE = 5


def metric_title(name: str, unit: str) -> str:
    return _TITLES.get(name, name.replace("_", " ").capitalize()).format(unit=unit)


def number(value: float | None, signed: bool = False, like: float | None = None) -> str:
    """With as many decimals as suit its size, or the size of `like`."""
    if value is None:
        return "-"
    size = abs(value if like is None else like)
    decimals = 3 if size < 2 else 2 if size < 20 else 1 if size < 1000 else 0
    sign = "+" if signed else ""
    return f"{value:{sign}.{decimals}f}"


def short(value: float) -> str:
    """Two significant digits, never with an exponent."""
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def interval(estimate: Mapping[str, Any], signed: bool = False) -> str:
    return " to ".join(number(end, signed, like=estimate["mean"]) for end in estimate["ci95"] or ())


def joined(*parts: str) -> str:
    """With commas, leaving out the empty parts."""
    return ", ".join(part for part in parts if part)


def number_cell(value: float | None, text: str | None = None, detail: str = "") -> Cell:
    plain = str(value) if isinstance(value, int) else number(value)
    return Cell(text or plain, detail, math.nan if value is None else value)


def percent_cell(share: float) -> Cell:
    return number_cell(share, f"{short(100 * share)}%")


def estimate_cell(estimate: Mapping[str, Any] | None, with_n: bool = True) -> Cell:
    if not estimate:
        return number_cell(None)
    spread = interval(estimate) or estimate.get("reason", "")
    has_n = with_n and estimate["mean"] is not None
    return number_cell(estimate["mean"], detail=joined(spread, f"n={estimate['n']}" if has_n else ""))


def estimate_text(estimate: Mapping[str, Any]) -> str:
    """The figure, with its interval if it has one."""
    spread = f" ({interval(estimate)})" if estimate["ci95"] else ""
    return f"{number(estimate['mean'])}{spread}"


def recall_headline(lesions: Sequence[LesionScore], unit: str) -> str:
    """How many lesions are found, on either side of the size at which that differs most."""
    if not lesions:
        return "These cases hold no lesion to find."
    diameters = np.array([lesion.diameter for lesion in lesions])
    found = np.array([lesion.outcome == "found" for lesion in lesions])
    percentiles = np.percentile(diameters, range(5, 100, 5))
    thresholds = {float(short(size)) if size < 1 else float(round(size)) for size in percentiles}
    sides = {size: (found[diameters >= size], found[diameters < size]) for size in sorted(thresholds)}
    gaps = {
        size: (above.mean() - below.mean()) * math.sqrt(len(above) * len(below))
        for size, (above, below) in sides.items()
        if min(len(above), len(below)) >= _MIN_LESIONS_A_SIDE and above.mean() - below.mean() >= 0.1
    }
    if not gaps:
        return f"Finds {found.sum():,} of {counted(len(found), 'lesion')}."
    threshold = max(gaps, key=lambda size: gaps[size])
    above, below = sides[threshold]
    return f"Finds {_share(above)} lesions above {threshold:g} {unit}, {_share(below)} below."


def _share(found: np.ndarray[Any, Any]) -> str:
    tenths = round(10 * float(found.mean()))
    # "10 in 10" must not hide a miss, nor "0 in 10" a find.
    return f"{tenths} in 10" if 0 < tenths < 10 and len(found) >= 10 else f"{found.sum():,} of {len(found):,}"


def finding_sentences(found: Mapping[str, Any]) -> list[str]:
    findings = found["findings"]
    sentences = []
    for split, title in (("test", "test case"), ("val", "validation case")):
        if pairs := [pair for pair in findings["across_splits"] if pair["split"] == split]:
            example = f"{pairs[0]['case']} and {pairs[0]['like']}"
            sentences.append(
                f"Near copies of cases that train or validate: {counted(len(pairs), title)}, such as {example}."
            )
    if copies := findings["copies"]:
        sentences.append(f"Identical images: {counted(len(copies), 'set')}, such as {' and '.join(copies[0][:2])}.")
    if outliers := findings["outliers"]:
        cases = len({entry["case"] for entry in outliers})
        first = outliers[0]
        sentences.append(f"Outliers: {counted(cases, 'case')}, such as {first['case']} in {first['measure']}.")
    if unreadable := findings["unreadable_test_images"]:
        sentences.append(f"Unreadable test images: {len(unreadable):,}, such as {unreadable[0]}")
    if empty := findings["empty_masks"]:
        sentences.append(f"Empty masks: {len(empty):,}, such as {empty[0]}.")
    return sentences or ["No copies across splits, outliers or empty masks were found."]
