"""One module per file format: bytes to `Image` and back."""
