"""The stored model: its card, migrations and files, and the runtimes that run it."""
