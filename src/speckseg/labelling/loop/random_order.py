"""One random order of the cases, on which every process and every sitting agree."""

import hashlib


def lot_of(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="surrogateescape")).digest()
