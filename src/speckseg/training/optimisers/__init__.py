"""The optimisers and their schedules."""
