"""Which cases a set of predictions is scored on, and the prediction of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from speckseg.core.errors import raise_problems
from speckseg.data.annotations.files import find_sheets, is_annotation, read_sheets
from speckseg.data.cases import Case, Dataset, MissingMasks
from speckseg.data.labels.missing import has_truth
from speckseg.data.layouts.discovery import find_masks
from speckseg.data.layouts.drafts import draft_notes, without_drafts
from speckseg.data.layouts.predictions import fitting_predictions, pair_predictions, prediction_files
from speckseg.data.masks.entries import healthy_mask
from speckseg.data.names import SPLIT_WORDS, distinct_names
from speckseg.data.splits import select_cases
from speckseg.io.files import extension, is_dicom, stem


@dataclass(frozen=True)
class Matched:
    folder: Path
    """That of the predictions."""
    cases: list[Case]
    """Some may lack a mask."""
    files: dict[str, Path]
    """The prediction of each case."""
    class_names: Mapping[int, str]
    notes: list[str]
    missing: MissingMasks | None = None
    """What the cases without a mask are."""


def match_predictions(
    predictions: Path, truth: Path, split: str | None, fold: int | None, missing: MissingMasks | None
) -> Matched:
    """A case without a mask takes part only if it was predicted, or if such cases count as healthy."""
    if _is_mask_file(predictions) and (_is_mask_file(truth) or _is_one_sheet(truth)):
        alone = Dataset(truth, [Case(stem(truth), {}, truth)]) if _is_mask_file(truth) else find_masks(truth)
        cases = without_drafts(alone).cases
        return Matched(predictions.parent, cases, {cases[0].name: predictions}, {}, [])
    dataset = without_drafts(find_masks(truth, may_have_none=missing == "healthy"))
    missing = missing or ("unlabelled" if dataset.is_being_labelled else None)
    folder, masks = _predicted_masks(predictions)
    raise_problems(dataset.stray_masks)
    expected = _with_expected_masks(dataset)
    labelled = [case for case in expected if has_truth(case, missing)]
    cases = select_cases(labelled, split, fold) if labelled else []
    paired = pair_predictions(folder, list(masks), cases)

    others = [case for case in expected if not has_truth(case, missing) and _is_selected(case, split, fold)]
    fitting = fitting_predictions(folder, sorted(masks.keys() - paired.values()), others)
    cases += [case for case in others if fitting[case.name]]
    paired |= {name: min(files) for name, files in fitting.items() if files}

    notes = dataset.notes + draft_notes(dataset.drafts)
    unscored = sorted(masks.keys() - paired.values()) if split is None and fold is None else []
    if unscored and missing == "healthy" and not any(case.images for case in cases) and not dataset.drafts:
        names = distinct_names(unscored)
        cases += [Case(name, {}, healthy_mask(masks[path])) for name, path in zip(names, unscored, strict=True)]
        paired |= dict(zip(names, unscored, strict=True))
        notes.append(f"{len(unscored)} predictions have no true mask, and are scored as healthy cases.")
    elif unscored:
        notes.append(f"{len(unscored)} of the {len(masks)} predictions have no true mask, and were not scored.")
    files = {case: masks[path] for case, path in paired.items()}
    return Matched(folder, cases, files, dataset.class_names, notes, missing)


def _is_mask_file(path: Path) -> bool:
    return path.is_file() and bool(extension(path) or is_dicom(path))


def _is_one_sheet(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".txt" and len(read_sheets(path) or ()) == 1


def _predicted_masks(predictions: Path) -> tuple[Path, dict[Path, Path]]:
    """Their folder, and each prediction under the path by which it pairs. Shapes pair by their image's name."""
    if predictions.is_file() and is_annotation(predictions):
        folder, sheets = predictions.parent, read_sheets(predictions) or []
    elif files := prediction_files(predictions):
        return predictions, {path: path for path in files}
    else:
        folder, sheets = predictions, find_sheets(predictions, ())
    raise_problems(
        [
            f"{sheet.file}, {mark.entry}: it is a {mark.kind}, and only outlines can be scored."
            for sheet in sheets
            for mark in sheet.prompts[:1]
        ]
    )
    return folder, {sheet.file.parent / sheet.image_names[0].lstrip("/"): sheet.path for sheet in sheets}


def _with_expected_masks(dataset: Dataset) -> list[Case]:
    """Less the series that no mask is meant for, and a test set whose masks are held back."""
    cases = [case for case in dataset.cases if case.name not in dataset.unoutlined]
    tests = [case for case in cases if case.split == "test"]
    if len(tests) < len(cases) and not any(has_truth(case, None) or case.prompt_file for case in tests):
        return [case for case in cases if case.split != "test"]
    return cases


def _is_selected(case: Case, split: str | None, fold: int | None) -> bool:
    return (split is None or case.split == SPLIT_WORDS.get(split.casefold())) and fold in (None, case.fold)
