"""The networks, as plain torch modules.

A network maps `(batch, channels, *space)` to logits `(batch, classes, *space)`. The background's logit is 0, so one
class is a sigmoid. In training mode a network with side outputs returns a tuple of such maps, the prediction first.
"""

from speckseg.networks.factory import create

__all__ = ["create"]
