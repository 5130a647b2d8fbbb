"""What a person should look at before training: copies across splits, outliers and empty masks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from speckseg.core.parallel import successes
from speckseg.core.progress import track
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Case
from speckseg.data.channels import read_case_image
from speckseg.data.patients.duplicates import Thumbnail, closest_relatives, thumbnail
from speckseg.io.files import stem

_MIN_CASES = 5
_FAR_DEVIATIONS = 5
_DEVIATIONS_A_MEDIAN_OFFSET = 1.4826  # In a normal distribution.
_FAR_RATIO = 2
_MAX_TEST_FOLDERS = 20


def findings(audit: Audit) -> dict[str, Any]:
    """This reads the test images, and never their masks."""
    unreadable: list[str] = []
    seen = {case.name: (audit.facts[case.name].thumbnail, audit.facts[case.name].content_hash) for case in audit.cases}

    def look(case: Case) -> tuple[Thumbnail, str]:
        image = read_case_image(case)
        return thumbnail(image), image.content_hash()

    seen |= {
        case.name: found for case, found in successes(look, track(audit.test_cases, "Reading test images"), unreadable)
    }
    same_content = defaultdict(list)
    for name, (_, digest) in seen.items():
        same_content[digest].append(name)
    return {
        "copies": [names for names in same_content.values() if len(names) > 1],
        "across_splits": list(_across_splits(audit, seen)),
        "outliers": list(_outliers(audit)),
        "unreadable_test_images": unreadable,
        "empty_masks": [case.name for case in audit.cases if not audit.facts[case.name].has_lesions],
    }


def _across_splits(audit: Audit, seen: dict[str, tuple[Thumbnail, str]]) -> Iterator[dict[str, Any]]:
    # Each test set meets the training cases by itself, since sets number their frames alike.
    by_folder = defaultdict(list)
    for case in audit.test_cases:
        if case.name in seen:
            by_folder[case.first_image.parent].append(case)
    tests = list(by_folder.values())
    if len(tests) > _MAX_TEST_FOLDERS:
        tests = [[case for cases in tests for case in cases]]
    comparisons = [(audit.side("train"), audit.side("val")), *((audit.cases, cases) for cases in tests)]
    for known, held_out in comparisons:
        cases = [*known, *held_out]
        names = [stem(case.first_image) for case in cases]
        thumbnails = [seen[case.name][0] for case in cases]
        if set(names[: len(known)]) & set(names[len(known) :]):  # It counts for itself, and continues no video.
            names[len(known) :] = [f"/{name}" for name in names[len(known) :]]
        for index, other, likeness in closest_relatives(names, thumbnails, len(known)):
            case, like = cases[index], cases[other]
            identical = seen[case.name][1] == seen[like.name][1]
            pair = {"case": case.name, "split": case.split, "like": like.name, "like_split": like.split}
            yield pair | {"likeness": round(likeness, 3), "identical": identical}


def _outliers(audit: Audit) -> Iterator[dict[str, Any]]:
    facts = [audit.facts[case.name] for case in audit.cases]
    if len(facts) < _MIN_CASES:
        return
    channels = range(min(found.channels for found in facts))
    measures: dict[str, Sequence[float]] = {
        "finest spacing": [found.grid.finest_spacing for found in facts],
        "coarsest spacing": [max(found.grid.spacing[-found.grid.dims :]) for found in facts],
        "longest side": [found.grid.extent.max() for found in facts],
    }
    for channel in channels:
        measures[f"intensity range of channel {channel}"] = [np.ptp(found.intensities[channel]) for found in facts]
    for name, values in measures.items():
        logs = np.log(np.maximum(values, 1e-12))
        yield from _far(audit, name, values, logs, np.log(_FAR_RATIO))
    for channel in channels:
        lows = [found.intensities[channel, 0] for found in facts]
        span = np.ptp(audit.fingerprint.intensities[channel])
        yield from _far(audit, f"lowest intensity of channel {channel}", lows, np.array(lows), span / _FAR_RATIO)


def _far(audit: Audit, measure: str, values: Sequence[float], scaled: Any, least: float) -> Iterator[dict[str, Any]]:
    """Far from the median both by the others' spread and by `least`, so that uniform data raises no alarm."""
    offsets = np.abs(scaled - np.median(scaled))
    threshold = max(least, _FAR_DEVIATIONS * _DEVIATIONS_A_MEDIAN_OFFSET * np.median(offsets))
    for index in np.flatnonzero(offsets > threshold).tolist():
        yield {
            "case": audit.cases[index].name,
            "measure": measure,
            "value": float(values[index]),
            "usual": float(np.median(values)),
        }
