"""From the measurements of a data set to a plan."""
