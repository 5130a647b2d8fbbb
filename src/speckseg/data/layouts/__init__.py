"""How data sets lie in folders and tables."""
