"""Start from a finished model's weights."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from speckseg.core.errors import first_line
from speckseg.core.progress import log
from speckseg.model.card import read_card
from speckseg.model.folder import WEIGHTS_FILE, damaged
from speckseg.model.integrity import checked_file


def take_weights(network: nn.Module, model: Path) -> None:
    """Layers whose shape follows the number of classes start anew if that has changed, as does a new close-up stage."""
    try:
        stored = load_file(checked_file(model, WEIGHTS_FILE, read_card(model)))
    except (OSError, SafetensorError) as error:
        raise damaged(model / WEIGHTS_FILE, first_line(error)) from error
    fresh = network.state_dict()
    if not all(name.startswith(("prompt_decoder.", "threshold_prior.")) for name in stored.keys() ^ fresh.keys()):
        raise damaged(model / WEIGHTS_FILE, "its layers are not this network's")
    # A threshold belongs to the values that it was fitted on.
    shared = {name for name in stored.keys() & fresh.keys() if not name.startswith("threshold_prior.")}
    fitting = {name: stored[name] for name in shared if stored[name].shape == fresh[name].shape}
    network.load_state_dict(fresh | fitting)
    if len(fitting) < len(shared):
        log.info("The classes differ from those of %s, so %d tensors start anew.", model, len(shared) - len(fitting))
