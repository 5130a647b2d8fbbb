"""Carry out a job: audit the data, plan, claim the folder, and train one model or the folds."""

import time
from contextlib import ExitStack
from pathlib import Path

from speckseg.core import distributed
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.progress import clock_text, log
from speckseg.core.storage import exclusive, link
from speckseg.data.audit.dataset import Audit, audit_dataset
from speckseg.data.masks.entries import mask_file
from speckseg.model.card import read_card
from speckseg.model.folder import CARD_FILE, RUN_FOLDER
from speckseg.training.job.earlier_results import clear_earlier_results
from speckseg.training.job.plan import plan_and_budget
from speckseg.training.job.record import Job, JobOptions, checkpoint_files, job_to_resume
from speckseg.training.job.report import announce_plan
from speckseg.training.job.settings import RunSettings


def execute(
    data: Path, folder: Path, options: JobOptions, device: str, resume: bool, overwrite: bool, started_at: float
) -> Job:
    """Returns the job, once its model is in the folder."""
    job = job_to_resume(folder, data, options, resume, overwrite)
    if job and job.plan.network.is_custom and options.settings.get("network") != job.plan.network.name:
        raise InputError(f"{folder}: its training is of a custom network, which only --network imports. Name that.")
    asked = job.options if job else options
    audit = audit_dataset(
        data, asked.label, asked.ignore_label, asked.channel, asked.fold, asked.folds, asked.missing_masks, asked.align
    )
    raise_problems(audit.problems)
    if job and job.data_digest not in ("", audit.digest):
        if not overwrite:
            raise InputError(
                f"{folder}: the training cases have changed since it began. Restore them, or pass --overwrite."
            )
        job = None
        options = asked
        resume = False
    if job and job.finished:
        log.info("%s is finished already.", folder)
        return job
    for number in range(asked.ensemble_size):  # A fold without a lesion to learn from is refused before any trains.
        audit.holding_out(number)
    job = job or _new_job(audit, options, folder, device)
    announce_plan(audit, job.plan)

    def claim() -> None:
        lock.enter_context(exclusive(folder, [f"{RUN_FOLDER}/**"]))
        if not job_to_resume(folder, data, options, resume, overwrite):  # Another run may have come in between.
            clear_earlier_results(folder, _inputs(audit, options))
        job.write(folder)

    with ExitStack() as lock:
        distributed.barrier()  # Every process has judged the folder before the leader changes it.
        distributed.by_leader(claim)
        steps = _train(job, audit, folder, device, started_at)
        distributed.by_leader(lambda: _close(job, folder))
    log.info("Wrote %s in %s, after %d steps.", folder, clock_text(time.monotonic() - started_at), steps)
    return job


def _new_job(audit: Audit, options: JobOptions, folder: Path, device: str) -> Job:
    plan, budget_s = plan_and_budget(audit, options, options.ensemble_size or 1, device)
    return Job(
        request=options.model_copy(update={"seed": options.seed or 0}),
        data=link(audit.source, folder),
        data_digest=audit.digest,
        plan=plan,
        budget_s=budget_s,
        seen_before=read_card(Path(options.start_from)).training_hashes if options.start_from else (),
    )


def _train(job: Job, audit: Audit, folder: Path, device: str, started_at: float) -> int:
    """Returns the count of steps."""
    # torch loads only now, so that faults in the input are named without that wait.
    from speckseg.training.folds import train_folds
    from speckseg.training.run import train_model

    options = job.options
    settings = RunSettings(
        started_at=started_at + _download_s(job, folder),
        budget_s=job.budget_s,
        steps=options.steps,
        seed=options.seed or 0,
        device=device,
        encoder_weights=Path(options.encoder_weights) if options.encoder_weights else None,
        start_from=Path(options.start_from) if options.start_from else None,
        seen_before=job.seen_before,
    )
    if options.ensemble_size:
        return train_folds(audit, options.ensemble_size, job.plan, settings, folder).history[-1].step
    return train_model(audit, job.plan, settings, folder).history[-1].step


def _download_s(job: Job, folder: Path) -> float:
    """Fetch the encoder's weights. On a slow line that could take a whole short budget, so it is not charged."""
    from speckseg.networks.encoder import published_weights

    began_at = time.monotonic()
    network = job.plan.network
    has_other_weights = job.options.encoder_weights or job.options.start_from or checkpoint_files(folder)
    if network.encoder and network.pretrained and not has_other_weights:
        published_weights(network.encoder)
    return time.monotonic() - began_at


def _inputs(audit: Audit, options: JobOptions) -> list[Path]:
    masks = [mask for case in (*audit.cases, *audit.test_cases) for mask in case.masks]
    paths = [audit.source, *filter(None, map(mask_file, masks))]
    return [*paths, Path(options.start_from, CARD_FILE)] if options.start_from else paths


def _close(job: Job, folder: Path) -> None:
    job.model_copy(update={"finished": True}).write(folder)
    for path in checkpoint_files(folder):
        path.unlink()
