"""train: from a data set to a model folder."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.api.options import Config, PathLike, as_list, budget_seconds, plan_overrides
from speckseg.datasets.survey import LabelSpecs
from speckseg.datasets.table import write_table
from speckseg.errors import InputError, raise_problems
from speckseg.inference.card import CARD_FILE, ONNX_FILE, RUN_FOLDER, WEIGHTS_FILE
from speckseg.inference.devices import cpu_minutes, resolve_device
from speckseg.inference.model import Model, load
from speckseg.planning.audit import Audit, audit_dataset
from speckseg.planning.plan import Plan
from speckseg.planning.planner import default_budget_s, make_plan
from speckseg.progress import clock_text, log
from speckseg.storage import write_csv

if TYPE_CHECKING:
    from speckseg.training.run import FinishedRun

_NOMINAL_STEPS_A_MINUTE = 200
_SPLIT_FILE = "split.csv"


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
    config: Config = None,
    label: LabelSpecs = None,
    ignore_label: LabelSpecs = None,
    channel: str | Sequence[str] | None = None,
    fold: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Model:
    """Train, validate and save. `budget` covers the whole call; `steps` with `seed` repeats exactly on the CPU."""
    started_at, folder, budget_s = time.monotonic(), Path(output), budget_seconds(budget)
    if budget_s and steps is not None:
        raise InputError("--budget and --steps both say how long to train. Give one.")
    if (steps is not None and steps < 1) or not 0 <= seed < 2**63:
        raise InputError("--steps must be 1 or more, and --seed 0 or more.")
    _require_free_folder(folder, overwrite)
    overrides, device = plan_overrides(config, network, encoder, pretrained), resolve_device(device)
    if encoder_weights and not overrides.setdefault("pretrained", True):
        raise InputError("--encoder-weights and --no-pretrained contradict each other. Give one.")

    audit = audit_dataset(Path(data), label, ignore_label, as_list(channel), fold)
    raise_problems(audit.problems)
    if budget_s is None and steps is None:
        budget_s = default_budget_s(audit.fingerprint)
        log.info("No --budget was given: taking %.0f minutes, for the size of this data set.", budget_s / 60)
    effort_minutes = cpu_minutes(budget_s, device) if budget_s else (steps or 0) / _NOMINAL_STEPS_A_MINUTE
    plan = make_plan(audit.fingerprint, overrides, effort_minutes)
    _announce(audit, plan)

    # torch loads only now, so that faults in the input are named without that wait.
    from speckseg.training.run import RunSettings, run_training

    if Path(data).resolve() != (folder / RUN_FOLDER / _SPLIT_FILE).resolve():
        tests = [case for case in audit.test_cases if list(case.images) == audit.channels]
        write_table(folder / RUN_FOLDER / _SPLIT_FILE, [*audit.cases, *tests])
    weights = Path(encoder_weights) if encoder_weights else None
    run = run_training(audit, plan, RunSettings(started_at, budget_s, steps, seed, device, weights), folder)
    _record(folder / RUN_FOLDER, plan, run)
    log.info("Wrote %s in %s, after %d steps.", folder, clock_text(time.monotonic() - started_at), run.history[-1].step)
    return load(folder, device)


def _require_free_folder(folder: Path, overwrite: bool) -> None:
    if not overwrite and any((folder / name).exists() for name in (CARD_FILE, WEIGHTS_FILE, ONNX_FILE)):
        raise InputError(f"{folder}: it already holds a model. Choose another folder, or pass --overwrite.")
    run_folder = folder / RUN_FOLDER
    if run_folder.is_dir() and any(run_folder.iterdir()) and not (run_folder / _SPLIT_FILE).exists():
        raise InputError(f"{run_folder}: it holds files that speckseg did not write. Choose another folder.")


def _announce(audit: Audit, plan: Plan) -> None:
    log.info(audit.labels.describe())
    if len(audit.channels) > 1:
        log.info("The channels are %s. --channel picks fewer.", ", ".join(audit.channels))
    sides = len(audit.side("train")), len(audit.side("val")), len(audit.test_cases)
    log.info("%d cases train, %d validate, and %d test cases are left alone.", *sides)
    if not sides[1]:
        log.warning("All cases are of one patient or look alike, so none can validate. A CSV can give the split.")
    training_groups = {case.group for case in audit.side("train")}
    if alike := [case.name for case in audit.side("val") if case.group in training_groups]:
        log.warning(
            "In the given split, %d validation cases look like training cases, such as %s.", len(alike), alike[0]
        )
    patch = "x".join(map(str, plan.patch[-plan.network_dims :]))
    log.info(
        "Plan: %s on %s of %s, in batches of %d. %s",
        plan.network,
        plan.view,
        patch,
        plan.batch_size,
        plan.reasons["view"],
    )


def _record(folder: Path, plan: Plan, run: "FinishedRun") -> None:
    from speckseg.evaluation.folder import write_evaluation
    from speckseg.report.evaluation_page import evaluation_page
    from speckseg.report.page import write_page
    from speckseg.report.training_page import training_page

    history = [asdict(point) for point in run.history]
    write_csv(folder / "history.csv", list(history[0]), history)
    page = None
    if run.validation:
        write_evaluation(folder, *run.validation)
        page = evaluation_page(*run.validation)
        log.info("Validation: %s", " ".join([page.headline, *page.sentences]))
        for note in page.notes:
            log.warning(note)
    log.info("The report is %s.", write_page(folder, training_page(page, plan, history)))
