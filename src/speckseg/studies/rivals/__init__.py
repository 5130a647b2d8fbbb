"""Methods without a network, which a study runs beside the networks."""
