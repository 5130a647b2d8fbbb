"""run/call.json: what a training was asked to do, so that --resume can do the same."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from speckseg.config.plan import Plan
from speckseg.core.errors import InputError
from speckseg.core.storage import link, write_json
from speckseg.data.cases import Alignment, MissingMasks
from speckseg.model.folder import CARD_FILE, CHECKPOINT_FILE, MODEL_FILES, RUN_FOLDER, SPLIT_FILE
from speckseg.training.job.earlier_results import earlier_results

_JOB_FILE = "call.json"


class JobOptions(BaseModel):
    """The options as they were given."""

    budget_s: float | None = None
    steps: int | None = None
    settings: dict[str, Any] = {}
    label: list[str] = []
    ignore_label: list[str] = []
    channel: list[str] = []
    missing_masks: MissingMasks | None = None
    align: Alignment | None = None
    fold: int | None = None
    folds: int | None = None
    seed: int | None = None
    encoder_weights: str | None = None
    start_from: str | None = None

    @property
    def ensemble_size(self) -> int:
        """0 if a single model is trained."""
        return (self.folds or 0) if self.fold is None else 0


class Job(BaseModel):
    options: JobOptions = Field(alias="request")
    data: str
    plan: Plan
    budget_s: float | None
    seen_before: tuple[str, ...] = ()
    """The training hashes of the model that it starts from."""
    finished: bool = False
    data_digest: str = ""

    def write(self, folder: Path) -> None:
        write_json(folder / RUN_FOLDER / _JOB_FILE, self.model_dump(by_alias=True))


def job_to_resume(folder: Path, data: Path, options: JobOptions, resume: bool, overwrite: bool) -> Job | None:
    """None if a new training may start in the folder. Options that are left out are taken from the earlier job."""
    path = folder / RUN_FOLDER / _JOB_FILE
    if resume and path.exists():
        try:
            earlier = Job.model_validate(json.loads(path.read_bytes()))
        except ValueError:
            raise InputError(f"{path}: it is damaged. Start again with --overwrite and without --resume.") from None
        stored = _as_stored(earlier.options.model_dump())
        given = _as_stored(options.model_dump(exclude_defaults=True))
        changed = [key for key, value in given.items() if value != stored[key]]
        if earlier.finished and earlier.data != link(data, folder):
            changed.append("data")
        if not changed and (not earlier.finished or (folder / CARD_FILE).exists()):
            return earlier
        if changed and not overwrite:
            raise InputError(f"{folder}: its training differs in {', '.join(changed)}. Give the same, or --overwrite.")
    _require_free(folder, overwrite)
    return None


def _as_stored(values: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(values)))


def checkpoint_files(folder: Path) -> list[Path]:
    return [
        *folder.glob(f"{RUN_FOLDER}/{CHECKPOINT_FILE}"),
        *folder.glob(f"{RUN_FOLDER}/fold-*/{RUN_FOLDER}/{CHECKPOINT_FILE}"),
    ]


def _require_free(folder: Path, overwrite: bool) -> None:
    if not overwrite and checkpoint_files(folder):
        raise InputError(f"{folder}: it holds an unfinished training. Pass --resume, or --overwrite to start again.")
    if not overwrite and any((folder / name).exists() for name in MODEL_FILES):
        raise InputError(f"{folder}: it already holds a model. Choose another folder, or pass --overwrite.")
    if not overwrite and (results := earlier_results(folder)):
        raise InputError(
            f"{results[0]}: it is left from an earlier training. Choose another folder, or pass --overwrite."
        )
    names = {path.name for path in (folder / RUN_FOLDER).glob("[!.]*")}
    if names and not names & ({SPLIT_FILE, _JOB_FILE} if overwrite else {_JOB_FILE}):
        raise InputError(f"{folder / RUN_FOLDER}: it holds files that speckseg did not write. Choose another folder.")
