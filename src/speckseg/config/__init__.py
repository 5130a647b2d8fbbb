"""The plan, in sections."""
