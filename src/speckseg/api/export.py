"""export: a model as ONNX, with all that another program needs to use it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.api.options import PathLike
from speckseg.core.errors import InputError
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import log
from speckseg.core.storage import file_digest, write_json
from speckseg.inference.description import describe
from speckseg.model.card import ModelCard, read_card
from speckseg.model.folder import CARD_FILE, ONNX_FILE
from speckseg.model.runtimes.interface import probabilities_of
from speckseg.model.runtimes.selection import open_runtime

DESCRIPTION_FILE = "processing.json"
_TOLERANCE = 1e-3


def export(model: PathLike, output: PathLike, *, network: str | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Write a model's ONNX graph, with a description of the steps before and after it.

    Args:
        model: The model's folder.
        output: The folder for network.onnx and processing.json.
        network: Names a custom network, so that the graph can be checked against it.
        overwrite: Replaces files that speckseg did not write, or that have changed since.

    Returns:
        The description, as in processing.json.

    Raises:
        InputError: If the model is damaged, or `output` is not free.
    """
    source = Path(model)
    folder = Path(output)
    card = read_card(source)
    if (folder / CARD_FILE).exists():
        raise InputError(f"{folder}: its {ONNX_FILE} is a model's, and stays. Choose another folder.")
    description = describe(card) | {"largest_difference_from_torch": _difference(source, card, network)}
    with OutputFolder(folder, overwrite).staged(file_digest(source / ONNX_FILE), last=ONNX_FILE) as scratch:
        write_json(scratch / DESCRIPTION_FILE, description)
        shutil.copyfile(source / ONNX_FILE, scratch / ONNX_FILE)
    return description


def _difference(folder: Path, card: ModelCard, network: str | None) -> float | None:
    plan = card.plan
    patches = np.random.default_rng(0).normal(
        size=(2, plan.preprocessing.network_channels, *plan.preprocessing.network_sides)
    )
    exported = open_runtime(folder, card, "cpu", None, "float32")(patches.astype(np.float32))
    if plan.network.is_custom and not network:
        log.warning("The export runs, but only --network can check it against your custom network in torch.")
        return None
    expected = open_runtime(folder, card, "cpu", network or plan.network.name, "float32")(patches.astype(np.float32))
    # Noise is background to most models, where probabilities would agree whatever the weights.
    relative = np.abs(exported - expected).max() / max(1.0, np.abs(expected).max())
    difference = float(np.abs(probabilities_of(exported) - probabilities_of(expected)).max())
    if not max(relative, difference) <= _TOLERANCE:
        raise InputError(f"{folder / ONNX_FILE}: it does not compute what the weights do. Copy the model folder again.")
    return difference
