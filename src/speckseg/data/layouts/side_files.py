"""Files that accompany a labelled image and are no case, such as X_superpixels.png or X_overlay.jpg beside X.jpg."""

from collections import defaultdict
from dataclasses import replace

from speckseg.data.cases import Dataset
from speckseg.data.names import folded, split_ending
from speckseg.io.files import stem


def without_side_files(dataset: Dataset) -> Dataset:
    """An ending marks them if most images have such a companion, and no file with that ending has a mask."""
    singles = [case for case in dataset.cases if len(case.images) == 1]
    images = {(case.first_image.parent, folded(stem(case.first_image))) for case in singles}
    by_ending = defaultdict(list)
    for case in singles:
        if parts := split_ending(folded(stem(case.first_image))):
            by_ending[parts[1]].append((case, (case.first_image.parent, parts[0]) in images))
    labelled_count = sum(bool(case.mask) for case in singles)
    side = {
        case.name: case.first_image
        for found in by_ending.values()
        if len(found) > labelled_count / 2 > 0 and all(is_companion and not case.mask for case, is_companion in found)
        for case, _ in found
    }
    if not side:
        return dataset
    note = f"{len(side)} files, such as {min(side.values())}, accompany other images and are passed over."
    cases = [case for case in dataset.cases if case.name not in side]
    return replace(dataset, cases=cases, unused=[*dataset.unused, *side.values()], notes=[*dataset.notes, note])
