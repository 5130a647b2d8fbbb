"""Parse, call the Python API, print."""
