"""Try, before any time is spent on training, whatever could keep its result from being used."""

import copy
import tempfile
from pathlib import Path

import torch
from torch import nn

from speckseg.core.errors import InputError, first_line
from speckseg.model.card import ModelCard
from speckseg.model.saving import save_model


def check_custom_network(network: nn.Module, card: ModelCard) -> None:
    """Run a copy of the network in both modes, and export it."""
    network = copy.deepcopy(network)
    sides = card.plan.preprocessing.network_sides
    given = (2, card.plan.preprocessing.network_channels, *sides)
    wanted = (2, len(card.labels.classes), *sides)
    try:
        with torch.no_grad():
            outputs = [network.train(mode)(torch.randn(given)) for mode in (True, False)]
        shapes = {tuple(part.shape) for found in outputs for part in ([found] if torch.is_tensor(found) else found)}
        with tempfile.TemporaryDirectory() as scratch:
            save_model(Path(scratch), network, card)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise InputError(
            f"The network '{card.network}' must run on a batch of shape {given}, return a tensor or a tuple of them, "
            f"and export to ONNX. It fails with {first_line(error)}"
        ) from error
    if shapes != {wanted}:
        raise InputError(
            f"The network '{card.network}' must map {given} to logits of shape {wanted}, with no channel for the "
            f"background. It gives {', '.join(map(str, sorted(shapes)))}."
        )
