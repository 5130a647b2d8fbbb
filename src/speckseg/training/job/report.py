"""What a training tells its user: the plan and the split before, and the history and the report after."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.config.plan import Plan
from speckseg.core.progress import log
from speckseg.core.storage import write_csv
from speckseg.data.audit.dataset import Audit
from speckseg.data.channels import pick_channels
from speckseg.data.layouts.table import write_table
from speckseg.data.patients.groups import describe_groups
from speckseg.detection.demands import describe_point
from speckseg.model.card import read_card
from speckseg.model.folder import HISTORY_FILE, RUN_FOLDER, SPLIT_FILE
from speckseg.training.state import HistoryPoint

if TYPE_CHECKING:
    from speckseg.report.page import Page
    from speckseg.training.methods.paragraph import Training
    from speckseg.training.validation import Validation


def announce_plan(audit: Audit, plan: Plan) -> None:
    log.info(audit.labels.describe())
    log.info(describe_groups(audit.cases))
    if len(audit.channels) > 1:
        log.info("The channels are %s. --channel picks fewer.", ", ".join(audit.channels))
    patch = "x".join(map(str, plan.preprocessing.network_sides))
    log.info(
        "Plan: %s on %s of %s, in batches of %d. %s",
        plan.network.name,
        plan.preprocessing.view,
        patch,
        plan.training.batch_size,
        plan.reasons["view"],
    )


def announce_split(audit: Audit) -> None:
    sides = len(audit.side("train")), len(audit.side("val")), len(audit.test_cases)
    log.info("%d cases train, %d validate, and %d test cases are left alone.", *sides)
    if not sides[1]:
        log.warning("All cases are of one patient or look alike, so none can validate. A CSV can give the split.")
    training_groups = {case.group for case in audit.side("train")}
    if alike := [case.name for case in (*audit.side("val"), *audit.test_cases) if case.group in training_groups]:
        log.warning(
            "In the given split, %d held-out cases seem to belong with training cases, such as %s.",
            len(alike),
            alike[0],
        )


def write_report(
    model: Path, training: Training, history: Sequence[HistoryPoint], validation: Validation | None
) -> None:
    from speckseg.report.page import write_page
    from speckseg.report.training_page import training_page
    from speckseg.training.methods.paragraph import methods_paragraph

    folder = model / RUN_FOLDER
    rows = [asdict(point) for point in history]
    write_csv(folder / HISTORY_FILE, list(rows[0]), rows)
    page = _validation_page(model, validation, training.folds) if validation else None
    methods = methods_paragraph(training, read_card(model), validation.evaluation if validation else None)
    log.info("The report is %s.", write_page(folder, training_page(page, training.plan, rows, methods)))


def _validation_page(model: Path, validation: Validation, folds: Sequence[Audit]) -> Page:
    from speckseg.evaluation.folder import write_evaluation
    from speckseg.report.evaluation_page import evaluation_page
    from speckseg.report.training_page import add_floors

    mask_notes = folds[0].notes
    held_out = sum(len(fold.side("val")) for fold in folds)
    validation.evaluation.notes.extend([*_validation_notes(validation, held_out), *mask_notes])
    write_evaluation(model / RUN_FOLDER, validation.evaluation, validation.sources)
    page = evaluation_page(validation.evaluation, validation.sources)
    card = read_card(model)
    for entry, point in zip(card.labels.classes, card.operating_points, strict=True):
        page.sentences.append(describe_point(point, entry.name))
    add_floors(page, validation.floors, names_classes=len(card.labels.classes) > 1)
    log.info("%s: %s", "Out of fold" if len(folds) > 1 else "Validation", " ".join([page.headline, *page.sentences]))
    for note in page.notes:
        if note not in mask_notes:  # Those were shown before the training.
            log.warning("%s", note)
    return page


def _validation_notes(validation: Validation, held_out: int) -> Iterator[str]:
    scored = len(validation.sources.pairs)
    if scored < held_out:
        yield (
            f"The budget left time to validate on {scored} of {held_out} cases. To score all, predict "
            "and evaluate run/split.csv with --split val (with --folds, for each model under run/)."
        )
    if swamped := validation.swamped:
        yield (
            f"In {len(swamped)} cases, such as {swamped[0]}, the model marks millions of voxels or tens of "
            "thousands of spots. They are scored as if it had found nothing. Train for longer."
        )


def write_split(folder: Path, audit: Audit) -> None:
    if audit.source.resolve() != (path := folder / RUN_FOLDER / SPLIT_FILE).resolve():
        tests = [case for case in audit.test_cases if set(audit.channels) <= set(case.images)]
        write_table(path, [*audit.cases, *(pick_channels(case, audit.channels) for case in tests)])
