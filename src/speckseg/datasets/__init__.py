"""Layouts, pairing, the meaning of labels, and splits."""
