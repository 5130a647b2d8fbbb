"""demo: the main job on generated scans, with no download."""

from pathlib import Path
from typing import Any

import numpy as np

from speckseg.api.evaluate import evaluate
from speckseg.api.predict import predict
from speckseg.api.train import train
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import log
from speckseg.core.storage import write_text
from speckseg.io.files import write_image
from speckseg.model.folder import CARD_FILE
from speckseg.studies.phantoms import phantom

_CASES = {"train": 60, "test": 30}
_UNLABELLED_CASES = 12
UNLABELLED_FOLDER = "unlabelled"
_ANEURYSMS_IN_TURN = (2, 3, 1, 4, 0)
_SOURCE = "demo"
_NOTICE_FILE = "SYNTHETIC.txt"
_NOTICE = "These scans are synthetic. speckseg's demo drew them, and its scores say nothing about real patients."


def demo(folder: Path, budget: str = "90s", device: str = "auto", overwrite: bool = False) -> dict[str, Any]:
    """Generate, train, predict the held-out scans and evaluate them. The summary is returned."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _NOTICE_FILE).exists():
        raise InputError(f"{folder}: it holds other files. Choose an empty or new folder with -o.")
    output = OutputFolder(folder, overwrite)
    card_name = f"model/{CARD_FILE}"
    output.require_free([card_name], _SOURCE)
    log.info("Generating angiography-like volumes. %s", _NOTICE)
    with output.staged(_SOURCE) as scratch:
        write_text(scratch / _NOTICE_FILE, _NOTICE + "\n")
        _write_scans(scratch / "data")
        _write_unlabelled_scans(scratch / UNLABELLED_FOLDER)
    data = folder / "data"
    predictions = folder / "predictions"
    model = train(
        data, folder / "model", budget=budget, label="aneurysm=1", pretrained=False, device=device, overwrite=True
    )
    output.note_written([(card_name, folder / card_name)], _SOURCE)
    raise_problems(predict(model, data, predictions, split="test", probabilities=True, overwrite=overwrite).failures)
    return evaluate(predictions, data, folder, split="test", label="aneurysm=1", notes=[_NOTICE], overwrite=overwrite)


def _write_scans(folder: Path) -> None:
    random = np.random.default_rng(0)
    for split, count in _CASES.items():
        for number in range(count):
            scan, mask = phantom(_ANEURYSMS_IN_TURN[number % len(_ANEURYSMS_IN_TURN)], random)
            write_image(scan, folder / split / "images" / f"synthetic_{split}_{number:02d}.nii.gz")
            write_image(mask, folder / split / "masks" / f"synthetic_{split}_{number:02d}.nii.gz")


def _write_unlabelled_scans(folder: Path) -> None:
    """For trying `label`."""
    random = np.random.default_rng(1)
    for number in range(_UNLABELLED_CASES):
        scan, _ = phantom(_ANEURYSMS_IN_TURN[number % len(_ANEURYSMS_IN_TURN)], random)
        write_image(scan, folder / "images" / f"synthetic_new_{number:02d}.nii.gz")
