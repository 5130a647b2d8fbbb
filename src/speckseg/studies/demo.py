"""demo: the main job on generated scans, with no download."""

from pathlib import Path
from typing import Any

import numpy as np

from speckseg.api.evaluate import evaluate
from speckseg.api.predict import predict
from speckseg.api.train import train
from speckseg.errors import InputError
from speckseg.io.files import write_image
from speckseg.progress import log
from speckseg.storage import write_text
from speckseg.studies.phantoms import phantom

_CASES = {"train": 60, "test": 30}
_ANEURYSMS_IN_TURN = (2, 3, 1, 4, 0)
_NOTICE_FILE = "SYNTHETIC.txt"
_NOTICE = "These scans are synthetic. speckseg's demo drew them, and its scores say nothing about real patients."


def demo(folder: Path, budget: str = "90s", device: str = "auto") -> dict[str, Any]:
    """Generate, train, predict the held-out scans and evaluate them. The summary is returned."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _NOTICE_FILE).exists():
        raise InputError(f"{folder}: it holds other files. Choose an empty or new folder with -o.")
    write_text(folder / _NOTICE_FILE, _NOTICE + "\n")
    log.info("Generating angiography-like volumes. %s", _NOTICE)
    data, random = folder / "data", np.random.default_rng(0)
    for split, count in _CASES.items():
        for number in range(count):
            scan, mask = phantom(_ANEURYSMS_IN_TURN[number % len(_ANEURYSMS_IN_TURN)], random)
            write_image(scan, data / split / "images" / f"synthetic_{split}_{number:02d}.nii.gz")
            write_image(mask, data / split / "masks" / f"synthetic_{split}_{number:02d}.nii.gz")
    model = train(
        data, folder / "model", budget=budget, label="aneurysm=1", pretrained=False, device=device, overwrite=True
    )
    predict(model, data, folder / "predictions", split="test", probabilities=True)
    return evaluate(folder / "predictions", data, folder, split="test", label="aneurysm=1", notes=[_NOTICE])
