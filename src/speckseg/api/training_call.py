"""run/call.json: what a training was asked to do, so that --resume can do the same."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from speckseg.errors import InputError
from speckseg.inference.card import CARD_FILE, CHECKPOINT_FILE, ONNX_FILE, RUN_FOLDER, SPLIT_FILE, WEIGHTS_FILE
from speckseg.planning.plan import Plan
from speckseg.storage import link, write_json

_CALL_FILE = "call.json"


class Request(BaseModel):
    """The options as they were given."""

    budget_s: float | None = None
    steps: int | None = None
    settings: dict[str, Any] = {}
    label: list[str] = []
    ignore_label: list[str] = []
    channel: list[str] = []
    fold: int | None = None
    folds: int | None = None
    seed: int = 0
    encoder_weights: Path | None = None
    start_from: Path | None = None


class Call(BaseModel):
    request: Request
    data: str
    plan: Plan
    budget_s: float | None
    seen_before: tuple[str, ...] = ()
    """The training hashes of the model that it starts from."""
    finished: bool = False

    def write(self, folder: Path) -> None:
        write_json(folder / RUN_FOLDER / _CALL_FILE, self.model_dump(mode="json"))


def call_to_resume(folder: Path, data: Path, request: Request, resume: bool, overwrite: bool) -> Call | None:
    """None if a new training may start in the folder. Options that are left out are taken from the earlier call."""
    path = folder / RUN_FOLDER / _CALL_FILE
    if resume and path.exists():
        try:
            earlier = Call.model_validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path}: it is damaged. Start again with --overwrite and without --resume.") from None
        stored = earlier.request.model_dump(mode="json")
        changed = [
            key for key, value in request.model_dump(mode="json", exclude_defaults=True).items() if value != stored[key]
        ]
        changed += ["data"] * (earlier.finished and earlier.data != link(data, folder))
        if not changed and (not earlier.finished or (folder / CARD_FILE).exists()):
            return earlier
        if changed and not overwrite:
            raise InputError(f"{folder}: its training differs in {', '.join(changed)}. Give the same, or --overwrite.")
    _require_free(folder, overwrite)
    return None


def checkpoint_files(folder: Path) -> list[Path]:
    return [
        *folder.glob(f"{RUN_FOLDER}/{CHECKPOINT_FILE}"),
        *folder.glob(f"{RUN_FOLDER}/fold-*/{RUN_FOLDER}/{CHECKPOINT_FILE}"),
    ]


def _require_free(folder: Path, overwrite: bool) -> None:
    if not overwrite and checkpoint_files(folder):
        raise InputError(f"{folder}: it holds an unfinished training. Pass --resume, or --overwrite to start again.")
    if not overwrite and any((folder / name).exists() for name in (CARD_FILE, WEIGHTS_FILE, ONNX_FILE)):
        raise InputError(f"{folder}: it already holds a model. Choose another folder, or pass --overwrite.")
    names = {path.name for path in (folder / RUN_FOLDER).glob("[!.]*")}
    if names and not names & {SPLIT_FILE, _CALL_FILE}:
        raise InputError(f"{folder / RUN_FOLDER}: it holds files that speckseg did not write. Choose another folder.")
