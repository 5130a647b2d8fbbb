"""train: from a data set to a model folder."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from speckseg.api.options import Config, PathLike, as_list, plan_overrides, run_length
from speckseg.datasets.cases import pick_channels
from speckseg.datasets.survey import LabelSpecs
from speckseg.datasets.table import write_table
from speckseg.errors import InputError, raise_problems
from speckseg.inference.card import CARD_FILE, MAX_MEMBERS, ONNX_FILE, RUN_FOLDER, SPLIT_FILE, WEIGHTS_FILE
from speckseg.inference.devices import cpu_minutes, resolve_device
from speckseg.inference.model import Model, load
from speckseg.planning.audit import Audit, audit_dataset
from speckseg.planning.plan import Plan
from speckseg.planning.planner import default_budget_s, make_plan
from speckseg.progress import clock_text, log
from speckseg.storage import write_csv

if TYPE_CHECKING:
    from speckseg.training.run import FinishedRun, RunSettings

_NOMINAL_STEPS_A_MINUTE = 200


def train(
    data: PathLike,
    output: PathLike,
    *,
    budget: str | float | None = None,
    steps: int | None = None,
    network: str | None = None,
    encoder: str | None = None,
    pretrained: bool | None = None,
    encoder_weights: PathLike | None = None,
    recipe: str | None = None,
    config: Config = None,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | Sequence[str] | None = None,
    fold: int | None = None,
    folds: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Model:
    """Train, validate and save. `budget` covers the whole call; `steps` with `seed` repeats exactly on the CPU.

    `folds` trains that many models and saves their ensemble or, with `fold`, trains that one of them.
    """
    started_at, folder, (budget_s, steps) = time.monotonic(), Path(output), run_length(budget, steps)
    if not 0 <= seed < 2**63 or not (folds is None or 2 <= folds <= MAX_MEMBERS):
        raise InputError(f"--seed must be 0 or more, and --folds from 2 to {MAX_MEMBERS}.")
    _require_free_folder(folder, overwrite)
    overrides = plan_overrides(config, network=network, encoder=encoder, pretrained=pretrained, recipe=recipe)
    device = resolve_device(device)
    if encoder_weights and not overrides.setdefault("pretrained", True):
        raise InputError("--encoder-weights and --no-pretrained contradict each other. Give one.")

    audit = audit_dataset(Path(data), label, ignore_label, as_list(channel), fold, folds)
    raise_problems(audit.problems)
    fold_audits = [audit.holding_out(number) for number in range(folds)] if folds and fold is None else []
    plan, budget_s = _plan_and_budget(audit, overrides, budget_s, steps, len(fold_audits) or 1, device)
    _announce(audit, plan)

    # torch loads only now, so that faults in the input are named without that wait.
    from speckseg.training.cross_validation import cross_validate
    from speckseg.training.run import RunSettings

    settings = RunSettings(
        started_at, budget_s, steps, seed, device, Path(encoder_weights) if encoder_weights else None
    )
    if fold_audits:
        _write_split(folder, audit)
        run = cross_validate(fold_audits, plan, settings, folder, _train_one)
        _record(folder, plan, run, sum(len(each.side("val")) for each in fold_audits), "Out of fold")
    else:
        run = _train_one(audit, plan, settings, folder)
    log.info("Wrote %s in %s, after %d steps.", folder, clock_text(time.monotonic() - started_at), run.history[-1].step)
    return load(folder, device, None if device == "cpu" else plan.network)


def _plan_and_budget(
    audit: Audit, overrides: Mapping[str, Any], budget_s: float | None, steps: int | None, models: int, device: str
) -> tuple[Plan, float | None]:
    each_s = budget_s / models if budget_s else default_budget_s(audit.fingerprint)
    effort_minutes = steps / _NOMINAL_STEPS_A_MINUTE if steps else cpu_minutes(each_s, device)
    plan = make_plan(audit.fingerprint, overrides, effort_minutes)
    if budget_s or steps:
        return plan, budget_s
    if plan.epochs:
        log.info("No --budget was given: training for the plan's %d epochs.", plan.epochs)
        return plan, None
    log.info("No --budget was given: taking %.0f minutes, for the size of this data set.", models * each_s / 60)
    return plan, models * each_s


def _train_one(audit: Audit, plan: Plan, settings: "RunSettings", folder: Path) -> "FinishedRun":
    from speckseg.training.run import run_training

    _announce_split(audit)
    _write_split(folder, audit)
    run = run_training(audit, plan, settings, folder)
    _record(folder, plan, run, len(audit.side("val")), "Validation")
    return run


def _write_split(folder: Path, audit: Audit) -> None:
    if audit.source.resolve() != (path := folder / RUN_FOLDER / SPLIT_FILE).resolve():
        tests = [case for case in audit.test_cases if set(audit.channels) <= set(case.images)]
        write_table(path, [*audit.cases, *(pick_channels(case, audit.channels) for case in tests)])


def _require_free_folder(folder: Path, overwrite: bool) -> None:
    if not overwrite and any((folder / name).exists() for name in (CARD_FILE, WEIGHTS_FILE, ONNX_FILE)):
        raise InputError(f"{folder}: it already holds a model. Choose another folder, or pass --overwrite.")
    run_folder = folder / RUN_FOLDER
    if run_folder.is_dir() and any(run_folder.iterdir()) and not (run_folder / SPLIT_FILE).exists():
        raise InputError(f"{run_folder}: it holds files that speckseg did not write. Choose another folder.")


def _announce(audit: Audit, plan: Plan) -> None:
    log.info(audit.labels.describe())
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


def _announce_split(audit: Audit) -> None:
    sides = len(audit.side("train")), len(audit.side("val")), len(audit.test_cases)
    log.info("%d cases train, %d validate, and %d test cases are left alone.", *sides)
    if not sides[1]:
        log.warning("All cases are of one patient or look alike, so none can validate. A CSV can give the split.")
    training_groups = {case.group for case in audit.side("train")}
    if alike := [case.name for case in audit.side("val") if case.group in training_groups]:
        log.warning(
            "In the given split, %d validation cases look like training cases, such as %s.", len(alike), alike[0]
        )


def _record(model: Path, plan: Plan, run: "FinishedRun", held_out: int, title: str) -> None:
    from speckseg.evaluation.folder import write_evaluation
    from speckseg.report.evaluation_page import evaluation_page
    from speckseg.report.page import write_page
    from speckseg.report.training_page import training_page

    folder = model / RUN_FOLDER
    history = [asdict(point) for point in run.history]
    write_csv(folder / "history.csv", list(history[0]), history)
    page = None
    if run.validation:
        evaluation, sources = run.validation
        if len(sources.pairs) < held_out:
            evaluation.notes.append(
                f"The budget left time to validate on {len(sources.pairs)} of {held_out} cases. To score all, predict "
                "and evaluate run/split.csv with --split val (with --folds, for each model under run/)."
            )
        write_evaluation(folder, evaluation, sources)
        page = evaluation_page(evaluation, sources)
        log.info("%s: %s", title, " ".join([page.headline, *page.sentences]))
        for note in page.notes:
            log.warning(note)
    log.info("The report is %s.", write_page(folder, training_page(page, plan, history)))
