"""Labelling with a model in the loop: cases, edits, drafts, their storage, and training beside the work."""
