"""What a training tells its user: the plan and the split before, and the history and the report after."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.datasets.patients import describe_groups
from speckseg.inference.card import HISTORY_FILE, RUN_FOLDER, read_card
from speckseg.inference.operating_point import describe_point
from speckseg.planning.audit import Audit
from speckseg.planning.plan import Plan
from speckseg.progress import log
from speckseg.storage import write_csv

if TYPE_CHECKING:
    from speckseg.training.run import FinishedRun


def announce_plan(audit: Audit, plan: Plan) -> None:
    log.info(audit.labels.describe())
    log.info(describe_groups(audit.cases))
    if len(audit.channels) > 1:
        log.info("The channels are %s. --channel picks fewer.", ", ".join(audit.channels))
    patch = "x".join(map(str, plan.patch[-plan.network_dims :]))
    log.info(
        "Plan: %s on %s of %s, in batches of %d. %s",
        plan.network,
        plan.view,
        patch,
        plan.batch_size,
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


def record(model: Path, plan: Plan, run: "FinishedRun", held_out: int, title: str, mask_notes: Sequence[str]) -> None:
    from speckseg.evaluation.folder import write_evaluation
    from speckseg.report.evaluation_page import evaluation_page
    from speckseg.report.page import write_page
    from speckseg.report.training_page import training_page

    folder = model / RUN_FOLDER
    history = [asdict(point) for point in run.history]
    write_csv(folder / HISTORY_FILE, list(history[0]), history)
    page = None
    if run.validation:
        evaluation, sources = run.validation.evaluation, run.validation.sources
        if len(sources.pairs) < held_out:
            evaluation.notes.append(
                f"The budget left time to validate on {len(sources.pairs)} of {held_out} cases. To score all, predict "
                "and evaluate run/split.csv with --split val (with --folds, for each model under run/)."
            )
        if swamped := run.validation.swamped:
            evaluation.notes.append(
                f"In {len(swamped)} cases, such as {swamped[0]}, the model marks millions of voxels or tens of "
                "thousands of spots. They are scored as if it had found nothing. Train for longer."
            )
        evaluation.notes.extend(mask_notes)
        write_evaluation(folder, evaluation, sources)
        page = evaluation_page(evaluation, sources)
        card = read_card(model)
        for entry, point in zip(card.labels.classes, card.operating_points, strict=True):
            page.sentences.append(describe_point(point, entry.name))
        log.info("%s: %s", title, " ".join([page.headline, *page.sentences]))
        for note in page.notes:
            if note not in mask_notes:  # Those were shown before the training.
                log.warning("%s", note)
    log.info("The report is %s.", write_page(folder, training_page(page, plan, history)))
