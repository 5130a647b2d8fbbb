"""export: a model as ONNX, with all that another program needs to use it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from speckseg.api.options import PathLike
from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import log
from speckseg.core.storage import file_digest, write_json
from speckseg.inference.description import describe
from speckseg.model.card import ModelCard, read_card
from speckseg.model.folder import CARD_FILE, ONNX_FILE
from speckseg.model.runtimes.interface import probabilities_of
from speckseg.model.runtimes.selection import input_shapes, open_runtimes

DESCRIPTION_FILE = "processing.json"
_TOLERANCE = 1e-3


def export(model: PathLike, output: PathLike, *, network: str | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Write a model's ONNX graphs, with a description of the steps before and after them.

    Args:
        model: The model's folder.
        output: The folder for network.onnx, close-up.onnx and processing.json.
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
    graphs = input_shapes(card.plan)
    largest = _largest_difference(source, card, network)
    description = describe(card) | {"largest_difference_from_torch": largest}
    with OutputFolder(folder, overwrite).staged(file_digest(source / ONNX_FILE), last=ONNX_FILE) as scratch:
        write_json(scratch / DESCRIPTION_FILE, description)
        for name in graphs:
            shutil.copyfile(source / name, scratch / name)
    return description


def _largest_difference(folder: Path, card: ModelCard, network: str | None) -> float | None:
    exported = _outputs_for_noise(folder, card, network=None)
    if card.plan.network.is_custom and not network:
        log.warning("The export runs, but only --network can check it against your custom network in torch.")
        return None
    expected = _outputs_for_noise(folder, card, network or card.plan.network.name)
    return max(_difference(folder / name, exported[name], expected[name]) for name in exported)


def _outputs_for_noise(folder: Path, card: ModelCard, network: str | None) -> dict[str, Array]:
    """By the name of each stage's graph."""
    random = np.random.default_rng(0)
    runtimes = filter(None, open_runtimes(folder, card, "cpu", network, "float32"))
    stages = zip(input_shapes(card.plan).items(), runtimes, strict=True)
    return {name: runtime(random.standard_normal((2, *shape), np.float32)) for (name, shape), runtime in stages}


def _difference(graph: Path, exported: Array, expected: Array) -> float:
    # Noise is background to most models, where probabilities would agree whatever the weights.
    relative = np.abs(exported - expected).max() / max(1.0, np.abs(expected).max())
    difference = float(np.abs(probabilities_of(exported) - probabilities_of(expected)).max())
    if not max(relative, difference) <= _TOLERANCE:
        raise InputError(f"{graph}: it does not compute what the weights do. Copy the model folder again.")
    return difference
