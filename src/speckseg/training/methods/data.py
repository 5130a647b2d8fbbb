"""The sentences on the cases, their split and their preprocessing."""

from collections.abc import Iterator, Sequence

import numpy as np

from speckseg.config.preprocessing import PreprocessingConfig
from speckseg.data.audit.dataset import Audit
from speckseg.data.cases import Alignment
from speckseg.data.masks.entries import is_healthy_mask
from speckseg.data.patients.groups import is_identified
from speckseg.report.wording import counted
from speckseg.training.methods.phrases import decimal, listed, sides, span

_ALIGNMENTS = {"grid": "by their headers", "rigid": "by rigid registration"}


def data_sentences(audit: Audit) -> Iterator[str]:
    facts = [audit.facts[case.name] for case in audit.cases]
    grid = facts[0].grid
    dims = grid.dims
    channels = max(found.channels for found in facts)
    named = f" ({', '.join(audit.channels)})" if len(audit.channels) > 1 else ""
    classes = len(audit.labels.classes)
    yield (
        f"The data were {counted(len(facts), '3D scan' if dims == 3 else '2D image')} with "
        f"{counted(channels, 'channel')}{named}, and masks of {'one class' if classes == 1 else f'{classes} classes'}; "
        f"{counted(sum(found.has_lesions for found in facts), 'case')} held lesions."
    )
    shape = np.percentile([found.grid.shape for found in facts], 50, axis=0, method="lower")[-dims:]
    spacing = np.median([found.grid.spacing for found in facts], axis=0)[-dims:]
    calibration = f" of {sides(spacing)} mm" if grid.in_mm else ""
    axes = "superior, anterior, right" if dims == 3 and grid.in_mm else ", ".join(("depth", "height", "width")[-dims:])
    yield f"Their median size was {sides(shape)} {'voxels' if dims == 3 else 'pixels'}{calibration} ({axes})."
    if presumed := sum(any(map(is_healthy_mask, case.masks)) for case in audit.cases):
        yield f"For {counted(presumed, 'case')}, the lack of a mask was taken to mean that there was no lesion."
    if audit.labels.ignored or audit.labels.ignored_segments:
        yield "Regions labelled as ignored counted neither in the loss nor in the scores."
    yield _patient_sentence(audit)


def split_sentences(folds: Sequence[Audit]) -> Iterator[str]:
    """`folds` holds the one split of a single model, or that of each member of an ensemble."""
    training = span(len(fold.side("train")) for fold in folds)
    held_out = span(len(fold.side("val")) for fold in folds)
    sizes = f"{training} for training and {held_out} for validation"
    unit = "patient" if all(map(is_identified, folds[0].cases)) else "group"
    if leaked := sum(map(_leaked_cases, folds)):
        separation = f"{counted(leaked, 'validation case')} shared a {unit} with training cases"
    else:
        separation = f"no {unit} was on both sides"
    if len(folds) > 1:
        yield f"In {len(folds)}-fold cross-validation, each fold had {sizes}; {separation}."
    elif folds[0].side("val"):
        yield f"The cases were split into {sizes}; {separation}."
    else:
        yield "All cases were used for training, and none for validation."
    if tests := len(folds[0].test_cases):
        yield f"A test set of {counted(tests, 'further case')} was not used."


def preprocessing_sentences(config: PreprocessingConfig, unit: str, align: Alignment | None) -> Iterator[str]:
    if align:
        yield f"Files on other grids were brought onto the first channel's {_ALIGNMENTS[align]}."
    steps = ["cropped to their tissue"] if config.crop and config.surround != "none" else []
    spacing = config.spacing[-config.image_dims :]
    if config.resizes_whole:
        by_slice = " slice by slice" if config.view == "slices" else ""
        steps.append(f"resized{by_slice} to {sides(config.network_sides)} pixels")
    elif unit == "px" and set(spacing) == {1}:
        steps.append("kept at their own resolution")
    else:
        steps.append(f"resampled to a spacing of {sides(spacing)} {unit}{_spacing_remarks(config)}")
    yield f"Images were {listed(steps)}."
    scalings = [_scaling(window, config) for window in config.windows]
    if len(set(scalings)) == 1:
        yield f"Intensities were {scalings[0]}."
    else:
        by_channel = (f"{scaling} in channel {number}" for number, scaling in enumerate(scalings, 1))
        yield f"Intensities were {'; '.join(by_channel)}."


def _patient_sentence(audit: Audit) -> str:
    groups = len({case.group for case in audit.cases})
    if all(map(is_identified, audit.cases)):
        return f"They came from {counted(groups, 'patient')}."
    return (
        "Patients were not known for every case, so cases that seemed to be of one patient, by their names or their "
        f"likeness, were grouped, which gave {counted(groups, 'group')}."
    )


def _leaked_cases(fold: Audit) -> int:
    training_groups = {case.group for case in fold.side("train")}
    return sum(case.group in training_groups for case in fold.side("val"))


def _spacing_remarks(config: PreprocessingConfig) -> str:
    remarks = ["slice axis first"] if config.image_dims == 3 else []
    tolerance = config.spacing_tolerance[-config.image_dims :]
    if set(tolerance) != {1}:
        factors = [decimal(factor) for factor in tolerance]
        within = f"a factor of {factors[0]}" if len(set(factors)) == 1 else f"factors of {listed(factors)}"
        remarks.append(f"only as far as needed to come within {within} of it")
    return f" ({'; '.join(remarks)})" if remarks else ""


def _scaling(window: tuple[float, float] | tuple[()], config: PreprocessingConfig) -> str:
    if window:
        return f"clipped to a fixed window of {decimal(window[0])} to {decimal(window[1])} and rescaled"
    if config.normalisation == "tissue":
        return "standardised for each case by a robust centre and spread of its tissue"
    return "standardised for each case by its mean and standard deviation"
