"""Random changes of the training patches."""
