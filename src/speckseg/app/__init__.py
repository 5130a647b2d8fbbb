"""The labelling app: a local server, and its page."""
