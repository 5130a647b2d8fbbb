"""Build the network, with the weights that a training starts from."""

from pathlib import Path

import torch

from speckseg.model.card import ModelCard
from speckseg.model.runtimes.torch_runtime import build_network
from speckseg.training.initialisation.custom_network_check import check_custom_network
from speckseg.training.initialisation.fine_tuning import take_weights


def first_network(
    card: ModelCard, encoder_weights: Path | None, start_from: Path | None, is_resumed: bool
) -> torch.nn.Module:
    """A resumed training gets its weights from the checkpoint afterwards."""
    pretrained = card.plan.network.pretrained and not is_resumed and not start_from
    network = build_network(card.plan, len(card.labels.classes), pretrained, encoder_weights)
    if start_from and not is_resumed:
        take_weights(network, start_from)
    if card.plan.network.is_custom:
        with torch.random.fork_rng(devices=[]):
            check_custom_network(network, card)
    return network
