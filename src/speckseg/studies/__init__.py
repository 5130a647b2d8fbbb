"""Jobs of many runs."""
