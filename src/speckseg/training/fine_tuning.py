"""Start from a finished model's weights."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from speckseg.errors import first_line
from speckseg.inference.card import WEIGHTS_FILE, damaged, read_card
from speckseg.inference.integrity import checked_file
from speckseg.progress import log


def take_weights(network: nn.Module, model: Path) -> None:
    """Layers whose shape follows the number of classes start anew if that has changed."""
    try:
        stored, own = load_file(checked_file(model, WEIGHTS_FILE, read_card(model))), network.state_dict()
    except (OSError, SafetensorError) as error:
        raise damaged(model / WEIGHTS_FILE, first_line(error)) from error
    if stored.keys() != own.keys():
        raise damaged(model / WEIGHTS_FILE, "its layers are not this network's")
    fitting = {name: tensor for name, tensor in stored.items() if tensor.shape == own[name].shape}
    network.load_state_dict(own | fitting)
    if len(fitting) < len(own):
        log.info("The classes differ from those of %s, so %d tensors start anew.", model, len(own) - len(fitting))
