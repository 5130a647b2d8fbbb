"""evaluate: score masks from any source against the truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speckseg.api.options import PathLike
from speckseg.datasets.cases import Case
from speckseg.datasets.discovery import find_truth
from speckseg.datasets.folders import image_files
from speckseg.datasets.labels import Labels, LabelSpecs, survey_masks
from speckseg.datasets.names import folded
from speckseg.datasets.predictions import PROBABILITIES_FOLDER, pair_predictions, prediction_files, probability_folder
from speckseg.datasets.splits import select_cases
from speckseg.errors import InputError, raise_problems, unknown_name
from speckseg.evaluation.folder import SUMMARY_FILE, Sources, write_evaluation
from speckseg.evaluation.pairs import Pair, Reading, decide_reading
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import Rules
from speckseg.evaluation.scoring import gather, score_pair
from speckseg.evaluation.summary import Evaluation
from speckseg.inference.outputs import MANIFEST_FILE, Manifest, read_manifest
from speckseg.io.files import extension, stem
from speckseg.parallel import successes
from speckseg.progress import log, track

_ADAM_TREATED_LABEL = 2


def evaluate(
    predictions: PathLike,
    truth: PathLike,
    output: PathLike | None = None,
    *,
    protocol: str = "default",
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    split: str | None = None,
    fold: int | None = None,
    min_size: float = 0.0,
    merge_distance: float = 0.0,
    nsd_tolerance: float | None = None,
    size_interval: float | None = None,
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    """The summary, as in summary.json. With `output`, the tables and report are written too, with `notes` on top."""
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    if not all(0 <= value < 1e12 for value in (min_size, merge_distance, nsd_tolerance or 0, size_interval or 0)):
        raise InputError("Sizes, distances and intervals must be numbers from 0 up.")
    if output is not None:
        require_free_folder(Path(output))
    if protocol == "adam" and not label and not ignore_label:
        ignore_label = _ADAM_TREATED_LABEL
    rules = Rules(protocol, min_size, merge_distance, nsd_tolerance)
    sources, trained_on, doubts = _pair_up(Path(predictions), Path(truth), label, ignore_label, split, fold)
    log.info(sources.reading.truth.describe())

    problems: list[str] = []
    pairs = track(list(sources.pairs.values()), "Scoring")
    scored = [scores for _, scores in successes(lambda pair: score_pair(pair, sources.reading, rules), pairs, problems)]
    raise_problems(problems)
    evaluation = gather(scored, rules, trained_on, size_interval)
    evaluation.notes.extend([*notes, *doubts])
    for note in evaluation.notes:
        log.warning(note)
    if output is not None:
        _write(Path(output), evaluation, sources)
    return evaluation.summary


def require_free_folder(folder: Path) -> None:
    """An earlier evaluation may be replaced. Other folders can hold files of the same names, which must stay."""
    taken = [name for name in (MANIFEST_FILE, "cases.csv", "lesions.csv") if (folder / name).exists()]
    if taken and (MANIFEST_FILE in taken or not (folder / SUMMARY_FILE).exists()):
        raise InputError(f"{folder}: it holds {taken[0]} and is no evaluation folder. Choose another folder.")


def _write(folder: Path, evaluation: Evaluation, sources: Sources) -> None:
    from speckseg.report.evaluation_page import evaluation_page
    from speckseg.report.page import write_page

    write_evaluation(folder, evaluation, sources)
    write_page(folder, evaluation_page(evaluation, sources))


def _pair_up(
    predictions: Path, truth: Path, label: LabelSpecs, ignore_label: LabelSpecs, split: str | None, fold: int | None
) -> tuple[Sources, frozenset[str], list[str]]:
    if extension(predictions) and extension(truth) and not truth.is_dir():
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
        image = case.first_image if case.images else entry.source if entry else None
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
    # A model trained with --label is scored on its own classes, unless the user names others.
    if manifest and not label and manifest.labels.rule == "values" and not truth.is_two_valued:
        own = manifest.labels
        if any(value in truth.files_with_value for entry in own.classes for value in entry.values):
            label, ignore_label = own.as_specs(), ignore_label or own.ignored
    return decide_reading(truth, predicted, label, ignore_label, class_names)


def _probability_files(
    folder: Path, paired: dict[str, Path], labels: Labels, manifest: Manifest | None
) -> dict[str, tuple[Path, ...]]:
    """A map for each class of each case, or none at all."""
    if not (folder / PROBABILITIES_FOLDER).is_dir():
        return {}
    stored = manifest.labels.classes if manifest else labels.classes
    by_class = []
    for entry in labels.classes:
        names = [own.name for own in stored if len(stored) == len(labels.classes) == 1 or own.values[0] in entry.values]
        maps = probability_folder(folder, names[0], len(stored)) if len(names) == 1 else None
        by_class.append({folded(stem(path)): path for path in image_files(maps) if path.parent == maps} if maps else {})
    if not all(by_class):
        return {}
    lacking = [path for path in paired.values() if not all(folded(stem(path)) in found for found in by_class)]
    advice = f"Predict every case with --probabilities, or remove {folder / PROBABILITIES_FOLDER}."
    raise_problems([f"{path}: it has no probability map, while other cases have. {advice}" for path in lacking])
    return {case: tuple(found[folded(stem(path))] for found in by_class) for case, path in paired.items()}
