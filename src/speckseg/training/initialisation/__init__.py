"""The network with which a training starts."""
