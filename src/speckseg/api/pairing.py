"""Join a folder of predictions with its truth: files, label meanings and probability maps."""

from collections.abc import Sequence
from pathlib import Path

from speckseg.datasets.cases import Case
from speckseg.datasets.discovery import find_truth
from speckseg.datasets.labels import Labels
from speckseg.datasets.names import folded
from speckseg.datasets.predictions import PROBABILITIES_FOLDER, pair_predictions, prediction_files, probability_folder
from speckseg.datasets.segment_labels import stands_for
from speckseg.datasets.splits import select_cases
from speckseg.datasets.survey import LabelSpecs, survey_masks
from speckseg.errors import raise_problems
from speckseg.evaluation.folder import Sources
from speckseg.evaluation.pairs import Pair, Reading, decide_reading
from speckseg.inference.outputs import Manifest, read_manifest
from speckseg.io.files import extension, image_files, is_dicom, stem


def pair_up(
    predictions: Path, truth: Path, label: LabelSpecs, ignore_label: LabelSpecs, split: str | None, fold: int | None
) -> tuple[Sources, frozenset[str], list[str]]:
    """The pairs, the cases that the model was trained on, and any doubts."""
    if predictions.is_file() and truth.is_file() and (extension(truth) or is_dicom(truth)):
        cases, class_names, folder = [Case(stem(truth), {}, truth)], dict[int, str](), predictions.parent
        files, paired = [predictions], {stem(truth): predictions}
    else:
        dataset, folder, files = find_truth(truth), predictions, prediction_files(predictions)
        raise_problems(dataset.stray_masks)
        cases, class_names = select_cases(dataset.cases, split, fold), dataset.class_names
        paired = pair_predictions(folder, files, cases)
    manifest = read_manifest(folder)
    reading = _reading(cases, list(paired.values()), label, ignore_label, class_names, manifest)
    entries = {case: manifest.masks.get(path.name) if manifest else None for case, path in paired.items()}
    unfinished = [paired[case] for case, entry in entries.items() if entry and entry.lesions is None]
    raise_problems(
        [f"{path}: its last prediction did not finish. Run 'speckseg predict' again." for path in unfinished]
    )
    maps = _probability_files(folder, paired, reading.truth, manifest)

    pairs = {}
    for case in cases:
        assert case.mask is not None
        entry = entries[case.name]
        image = case.first_image if case.images else folder / entry.source if entry else None
        pairs[case.name] = Pair(
            case.name, case.group or case.name, paired[case.name], case.mask, image, maps.get(case.name, ())
        )
    unscored = len(files) - len(paired) if split is None and fold is None else 0
    notes = [f"{unscored} of the {len(files)} predictions have no true mask, and were not scored."] if unscored else []
    return (
        Sources(pairs, reading),
        frozenset(case for case, entry in entries.items() if entry and entry.trained_on),
        notes,
    )


def _reading(
    cases: Sequence[Case],
    predictions: Sequence[Path],
    label: LabelSpecs,
    ignore_label: LabelSpecs,
    class_names: dict[int, str],
    manifest: Manifest | None,
) -> Reading:
    problems: list[str] = []
    truth, predicted = (
        survey_masks([case.mask for case in cases if case.mask], problems),
        survey_masks(predictions, problems),
    )
    raise_problems(problems)
    return decide_reading(truth, predicted, label, ignore_label, class_names, manifest.labels if manifest else None)


def _probability_files(
    folder: Path, paired: dict[str, Path], labels: Labels, manifest: Manifest | None
) -> dict[str, tuple[Path, ...]]:
    """A map for each class of each case, or none at all."""
    if not (folder / PROBABILITIES_FOLDER).is_dir():
        return {}
    stored = manifest.labels.classes if manifest else labels.classes
    by_class = []
    for entry in labels.classes:
        names = [own.name for own in stored if len(stored) == len(labels.classes) == 1 or stands_for(own, entry)]
        maps = probability_folder(folder, names[0], len(stored)) if len(names) == 1 else None
        by_class.append({folded(stem(path)): path for path in image_files(maps) if path.parent == maps} if maps else {})
    if not all(by_class):
        return {}
    lacking = [path for path in paired.values() if not all(folded(stem(path)) in found for found in by_class)]
    advice = f"Predict every case with --probabilities, or remove {folder / PROBABILITIES_FOLDER}."
    raise_problems([f"{path}: it has no probability map, while other cases have. {advice}" for path in lacking])
    return {case: tuple(found[folded(stem(path))] for found in by_class) for case, path in paired.items()}
