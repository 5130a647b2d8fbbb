"""Outline the one lesion that a person's prompts mean."""
