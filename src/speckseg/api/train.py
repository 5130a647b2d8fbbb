"""train: from a data set to a model folder."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg import ranks
from speckseg.api.options import Config, PathLike, as_list, plan_overrides, run_length
from speckseg.api.run_folder import clear_earlier_results
from speckseg.api.training_call import Call, Request, call_to_resume, checkpoint_files
from speckseg.api.training_plan import plan_and_budget
from speckseg.api.training_report import announce_plan, announce_split, record
from speckseg.catalogue import is_own_network
from speckseg.datasets.cases import pick_channels
from speckseg.datasets.survey import LabelSpecs, listed_specs
from speckseg.datasets.table import write_table
from speckseg.errors import InputError, raise_problems
from speckseg.inference.card import CARD_FILE, MAX_MEMBERS, RUN_FOLDER, SPLIT_FILE, read_card
from speckseg.inference.devices import resolve_device
from speckseg.inference.model import Model, load
from speckseg.inference.runtimes import network_to_name
from speckseg.planning.audit import Audit, audit_dataset
from speckseg.planning.plan import Plan
from speckseg.progress import clock_text, log
from speckseg.storage import exclusive, link

if TYPE_CHECKING:
    from speckseg.training.run import FinishedRun, RunSettings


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
    seed: int | None = None,
    device: str = "auto",
    start_from: PathLike | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Model:
    """Train, validate and save. `budget` covers the whole call; `steps` with `seed` repeats exactly on the CPU.

    `folds` trains that many models and saves their ensemble or, with `fold`, trains that one of them.
    """
    started_at, source, folder = time.monotonic(), Path(data), Path(output)
    budget_s, steps = run_length(budget, steps)
    if not 0 <= (seed or 0) < 2**63 or not (folds is None or 2 <= folds <= MAX_MEMBERS):
        raise InputError(f"--seed must be 0 or more, and --folds from 2 to {MAX_MEMBERS}.")
    settings = plan_overrides(config, network=network, encoder=encoder, pretrained=pretrained, recipe=recipe)
    if encoder_weights and not settings.setdefault("pretrained", True):
        raise InputError("--encoder-weights and --no-pretrained contradict each other. Give one.")
    request = Request(
        budget_s=budget_s,
        steps=steps,
        settings=settings,
        label=listed_specs(label),
        ignore_label=listed_specs(ignore_label),
        channel=as_list(channel),
        fold=fold,
        folds=folds,
        seed=seed,
        encoder_weights=str(Path(encoder_weights).resolve()) if encoder_weights else None,
        start_from=str(Path(start_from).resolve()) if start_from else None,
    )
    device, call = resolve_device(device), call_to_resume(folder, source, request, resume, overwrite)
    if call and is_own_network(call.plan.network) and settings.get("network") != call.plan.network:
        raise InputError(f"{folder}: its training is of a user's own network, which only --network imports. Name that.")

    asked = call.request if call else request
    audit = audit_dataset(source, asked.label, asked.ignore_label, asked.channel, asked.fold, asked.folds)
    raise_problems(audit.problems)
    if call and call.data_digest not in ("", audit.digest):
        if not overwrite:
            raise InputError(
                f"{folder}: the training cases have changed since it began. Restore them, or pass --overwrite."
            )
        call, request, resume = None, asked, False
    if call and call.finished:
        log.info("%s is finished already.", folder)
        return load(folder, device, network_to_name(device, call.plan.network))
    fold_audits = [audit.holding_out(number) for number in range(asked.folds or 0)] if asked.fold is None else []
    if not call:
        plan, budget_s = plan_and_budget(audit, request, len(fold_audits) or 1, device)
        call = Call(
            request=request.model_copy(update={"seed": request.seed or 0}),
            data=link(source, folder),
            data_digest=audit.digest,
            plan=plan,
            budget_s=budget_s,
            seen_before=read_card(Path(request.start_from)).training_hashes if request.start_from else (),
        )
    announce_plan(audit, call.plan)

    def claim() -> None:
        lock.enter_context(exclusive(folder, [f"{RUN_FOLDER}/**"]))
        if not call_to_resume(folder, source, request, resume, overwrite):  # Another run may have come in between.
            clear_earlier_results(folder, _inputs(audit, request))
        call.write(folder)

    with ExitStack() as lock:
        ranks.highest(0)  # Every process has judged the folder before the leader changes it.
        ranks.by_leader(claim)
        run = _run(call, audit, fold_audits, folder, started_at, device)
        ranks.by_leader(lambda: _close(call, folder))
    log.info("Wrote %s in %s, after %d steps.", folder, clock_text(time.monotonic() - started_at), run.history[-1].step)
    return load(folder, device, network_to_name(device, call.plan.network))


def _run(
    call: Call, audit: Audit, folds: Sequence[Audit], folder: Path, started_at: float, device: str
) -> "FinishedRun":
    # torch loads only now, so that faults in the input are named without that wait.
    from speckseg.training.cross_validation import cross_validate
    from speckseg.training.run import RunSettings

    asked = call.request
    settings = RunSettings(
        started_at,
        call.budget_s,
        asked.steps,
        asked.seed or 0,
        device,
        Path(asked.encoder_weights) if asked.encoder_weights else None,
        Path(asked.start_from) if asked.start_from else None,
        call.seen_before,
    )
    if not folds:
        return _train_one(audit, call.plan, settings, folder)
    ranks.by_leader(lambda: _write_split(folder, audit))
    run = cross_validate(folds, call.plan, settings, folder, _train_one)
    held_out = sum(len(fold.side("val")) for fold in folds)
    ranks.by_leader(lambda: record(folder, call.plan, run, held_out, "Out of fold", audit.notes))
    return run


def _inputs(audit: Audit, request: Request) -> list[Path]:
    paths = [audit.source, *(case.mask for case in (*audit.cases, *audit.test_cases) if case.mask)]
    return [*paths, Path(request.start_from, CARD_FILE)] if request.start_from else paths


def _close(call: Call, folder: Path) -> None:
    call.model_copy(update={"finished": True}).write(folder)
    for path in checkpoint_files(folder):
        path.unlink()


def _train_one(audit: Audit, plan: Plan, settings: "RunSettings", folder: Path) -> "FinishedRun":
    from speckseg.training.run import run_training

    announce_split(audit)
    ranks.by_leader(lambda: _write_split(folder, audit))
    run = run_training(audit, plan, settings, folder)
    ranks.by_leader(lambda: record(folder, plan, run, len(audit.side("val")), "Validation", audit.notes))
    return run


def _write_split(folder: Path, audit: Audit) -> None:
    if audit.source.resolve() != (path := folder / RUN_FOLDER / SPLIT_FILE).resolve():
        tests = [case for case in audit.test_cases if set(audit.channels) <= set(case.images)]
        write_table(path, [*audit.cases, *(pick_channels(case, audit.channels) for case in tests)])
