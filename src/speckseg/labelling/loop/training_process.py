"""One training of a labelling project, as a program of its own. Only this process loads torch."""

import json
import logging
import os
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.storage import write_json
from speckseg.data.cases import Case
from speckseg.data.layouts.approved import case_key, workspace_of
from speckseg.labelling.classes import Classes
from speckseg.labelling.intake import find_cases, with_whole_masks_only
from speckseg.labelling.loop.random_order import lot_of
from speckseg.labelling.loop.request import (
    MODELS_FOLDER,
    TRAINING_SET_FOLDER,
    UNFINISHED_FOLDER,
    TrainingNews,
    TrainingRequest,
)
from speckseg.labelling.loop.training_set import write_training_set
from speckseg.labelling.storage.store import Store
from speckseg.model.card import read_card
from speckseg.model.folder import CARD_FILE
from speckseg.model.runtimes.devices import resolve_device
from speckseg.training.job.execution import execute

_NICENESS = 15
_MOST_DRAFTS = 10
_DRAFTING_SHARE_OF_BUDGET = 0.1


def train_project(request: TrainingRequest) -> None:
    _tell(stage="Gathering your labels")
    dataset = find_cases(Path(request.source), request.channels, request.options.align)
    workspace = workspace_of(dataset.source)
    models = workspace / MODELS_FOLDER
    with closing(Store(workspace)) as store:
        labels = Classes.model_validate(store.setting("classes")).labels
        cases = {case_key(case, workspace): case for case in with_whole_masks_only(dataset.cases, labels)}
        numbers = range(1, len(labels.classes) + 1)
        start_from = None if request.afresh else _last_model(store)
        seen = set(read_card(start_from).training_hashes) if start_from else set()
        problems: list[str] = []
        table = write_training_set(models / TRAINING_SET_FOLDER, cases, store, labels, seen, problems)
        settled = {
            "label": [f"{entry.name}={number}" for number, entry in zip(numbers, labels.classes, strict=True)],
            "ignore_label": [str(numbers.stop)],
            "channel": request.channels if len(dataset.channel_names()) > 1 else [],
            "start_from": str(start_from.resolve()) if start_from else None,
        }
        options = request.options.model_copy(update=settled)

        _tell(stage="Training", expected_s=options.budget_s)
        unfinished = models / UNFINISHED_FOLDER
        execute(table, unfinished, options, resolve_device(request.device), False, False, time.monotonic())
        card = read_card(unfinished).model_copy(update={"labels": labels})  # It then writes the data's own values.
        write_json(unfinished / CARD_FILE, card.model_dump(mode="json"))
        taken = [int(folder.name) for folder in models.iterdir() if folder.name.isdecimal()]
        folder = unfinished.rename(models / str(max(taken, default=0) + 1))
        store.add_model(folder, card.weights_digest, list(numbers))

        _tell(stage="Drafting")
        _draft_some(cases, store, _DRAFTING_SHARE_OF_BUDGET * (options.budget_s or 0))
        _tell(problem=f"{len(problems)} case(s) were left out. {problems[0]}" if problems else "")


def _last_model(store: Store) -> Path | None:
    """An ensemble or a custom network drafts, but cannot be trained further here."""
    folder = next((model.folder for model in reversed(store.models()) if model.folder.is_dir()), None)
    if folder is None or (card := read_card(folder)).members > 1 or card.plan.network.is_custom:
        return None
    return folder


def _draft_some(cases: Mapping[str, Case], store: Store, allowance_s: float) -> None:
    """The cases that are next in line, so that they open at once."""
    deadline = time.monotonic() + allowance_s
    model = store.models()[-1]
    heads = store.heads()
    waiting = [key for key, case in cases.items() if not (case.mask or case.prompt_file) and key not in heads]
    for key in sorted(waiting, key=lot_of)[:_MOST_DRAFTS]:
        with suppress(InputError):  # Opening the case names the cause.
            store.add_draft(key, model.draft(cases[key]))
        if time.monotonic() > deadline:
            break


def _tell(stage: str = "", expected_s: float | None = None, problem: str = "") -> None:
    print(json.dumps(TrainingNews(stage=stage, expected_s=expected_s, problem=problem).model_dump()), flush=True)


def _end_with_the_app() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS)  # The person's clicks go first.
    threading.Thread(target=_end_with_the_app, daemon=True).start()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("speckseg").setLevel(logging.INFO)
    try:
        train_project(TrainingRequest.model_validate(json.loads(sys.argv[1])))
    except (InputError, OSError) as error:
        _tell(problem=str(error))
        sys.exit(2)


if __name__ == "__main__":
    main()
