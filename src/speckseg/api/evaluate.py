"""evaluate: score masks from any source against the truth, or measure how well two readers agree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from speckseg.api.options import PathLike
from speckseg.api.pairing import pair_up
from speckseg.api.reader_agreement import study_readers, write_reader_folder
from speckseg.api.reader_pairing import pair_readers
from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.core.ownership import OutputFolder, source_of
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.data.cases import as_alignment, as_missing_masks
from speckseg.data.labels.survey import LabelSpecs
from speckseg.data.layouts.predictions import MANIFEST_FILE
from speckseg.evaluation.folder import EVALUATION_FILES, SUMMARY_FILE, Sources, write_evaluation
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.evaluation.protocols import PROTOCOLS
from speckseg.evaluation.records import Rules
from speckseg.evaluation.scoring import PairScores, gather, score_pair
from speckseg.evaluation.summary import Evaluation
from speckseg.inference.case_confidences import with_confidences
from speckseg.report.page import REPORT_FILE, write_page


def evaluate(
    predictions: PathLike,
    truth: PathLike,
    output: PathLike | None = None,
    *,
    readers: bool = False,
    protocol: str = "default",
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    missing_masks: str | None = None,
    split: str | None = None,
    fold: int | None = None,
    align: str | None = None,
    min_size: float = 0.0,
    merge_distance: float = 0.0,
    nsd_tolerance: float | None = None,
    size_interval: float | None = None,
    notes: Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score predicted masks against the true ones, overall and by lesion size.

    Args:
        predictions: A folder of masks or probability maps from any tool, or one such file.
        truth: A folder of masks, a data set's folder or its CSV, or one mask.
        output: The folder for the tables and the report. Without it, nothing is written.
        readers: Takes `predictions` and `truth` for two readers' masks, and measures their agreement on equal terms.
        protocol: "default", or the rules of a paper or a challenge, such as "pranet" or "brats".
        label: The mask values or segments that form each class. By default, the model's or those in the masks.
        ignore_label: The mask values that are neither lesion nor background.
        missing_masks: What an image without a mask is: "unlabelled" leaves it out, and "healthy" counts it as empty.
        split: Scores only the "train", "val" or "test" cases.
        fold: Scores only this fold's cases.
        align: "grid" or "rigid" brings true masks onto their predictions' grids. By default, as in the prediction.
        min_size: Lesion-wise scores pass over smaller lesions. In mm³, mm² in 2D, or pixels if uncalibrated.
        merge_distance: Parts this close are one lesion. In mm, or pixels if uncalibrated.
        nsd_tolerance: The tolerance of the normalised surface Dice. 1 mm or 2 pixels by default.
        size_interval: The width of the size curve's intervals, as a share of the image.
        notes: Sentences to add to the notes of the summary and the report.
        overwrite: Also replaces files in `output` that were changed, or are not from these inputs.

    Returns:
        The summary, as in summary.json.

    Raises:
        InputError: If a mask is missing, unreadable or on another grid, or an argument or `output` is faulty.
    """
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    if not all(0 <= value < 1e12 for value in (min_size, merge_distance, nsd_tolerance or 0, size_interval or 0)):
        raise InputError("Sizes, distances and intervals must be numbers from 0 up.")
    if readers and (protocol != "default" or size_interval):
        raise InputError("--protocol and --size-interval score against a truth. Leave them out with --readers.")
    if readers and align:
        raise InputError("--align would change one reader's masks and not the other's. Bring both onto one grid first.")
    inputs = [Path(predictions), Path(truth)]
    if output is not None:
        if Path(output, MANIFEST_FILE).exists():
            raise InputError(f"{output}: it holds {MANIFEST_FILE} and is no evaluation folder. Choose another folder.")
        target = OutputFolder(Path(output), overwrite, inputs)
        source = source_of("evaluate", sorted(inputs) if readers else inputs, Path(output))
        target.require_free((*EVALUATION_FILES, REPORT_FILE), source)
    ignore_label = ignore_label or PROTOCOLS[protocol].ignored_label
    rules = Rules(protocol, min_size, merge_distance, nsd_tolerance)
    if readers:
        missing = as_missing_masks(missing_masks)
        masks, doubts = pair_readers((inputs[0], inputs[1]), label, ignore_label, split, fold, missing)
        study = study_readers(masks, rules, [*notes, *doubts], has_chosen_classes=bool(label))
        if output is not None:
            with target.staged(source, last=SUMMARY_FILE, obsolete=EVALUATION_FILES) as scratch:
                write_reader_folder(scratch, study, masks)
        return study.summary
    sources, trained_on, doubts = pair_up(
        Path(predictions), Path(truth), label, ignore_label, split, fold, missing_masks, as_alignment(align)
    )
    log.info(sources.labels.truth.describe())

    pairs = with_confidences(list(sources.pairs.values()), sources.labels.truth, min_size)
    scored = _score(pairs, sources.labels, rules)
    if len({scores.unit for scores in scored}) > 1:
        doubts.append("Only some images are calibrated, so all are measured in pixels.")
        scored = _score([replace(pair, in_pixels=True) for pair in pairs], sources.labels, rules)
    evaluation = gather(scored, rules, trained_on, size_interval)
    evaluation.notes.extend([*notes, *doubts])
    for note in evaluation.notes:
        log.warning("%s", note)
    if output is not None:
        _write(target, source, evaluation, sources)
    return evaluation.summary


def _score(pairs: Sequence[Pair], labels: PairLabels, rules: Rules) -> list[PairScores]:
    problems: list[str] = []
    scored = dict(successes(lambda pair: score_pair(pair, labels, rules), track(pairs, "Scoring"), problems))
    raise_problems(problems)
    return list(scored.values())


def _write(target: OutputFolder, source: str, evaluation: Evaluation, sources: Sources) -> None:
    from speckseg.report.evaluation_page import evaluation_page

    with target.staged(source, last=SUMMARY_FILE) as scratch:
        write_evaluation(scratch, evaluation, sources, home=target.folder)
        write_page(scratch, evaluation_page(evaluation, sources))
