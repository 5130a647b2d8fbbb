"""From an audited data set and a plan to a stored model."""
