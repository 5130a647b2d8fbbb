"""A custom network, named as module:callable."""

import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path

from torch import nn

from speckseg.config.network import NetworkOption
from speckseg.core.errors import InputError, first_line


def custom_network(name: str, in_channels: int, classes: int, options: Mapping[str, NetworkOption]) -> nn.Module:
    folder = str(Path.cwd())
    sys.path.append(folder)  # An installed command does not look in the working folder.
    try:
        network = pkgutil.resolve_name(name)(in_channels, classes, **options)
    except Exception as error:  # It is the user's code, which may raise anything.
        raise InputError(
            f"The network '{name}' cannot be built ({first_line(error)}). Its module must be installed or in the "
            "working folder, and it is called with the counts of input channels and of classes."
        ) from error
    finally:
        sys.path.remove(folder)
    if not isinstance(network, nn.Module):
        raise InputError(f"The network '{name}' must return a torch.nn.Module, and returned {type(network).__name__}.")
    return network
