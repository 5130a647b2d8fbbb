"""One call of `train`: its options, its plan and its run/ folder. Nothing here loads torch."""
