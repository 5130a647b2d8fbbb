"""What Pillow does not tell of a picture's header."""

import struct
from pathlib import Path

_PNG_SIGNATURE_BYTES = 8
_PNG_EXIF_KEYWORDS = (b"Raw profile type exif", b"XML:com.adobe.xmp")


def png_has_exif(path: Path) -> bool:
    """Whether any chunk, before or behind the pixels, could hold an orientation."""
    with path.open("rb") as file:
        start = file.seek(_PNG_SIGNATURE_BYTES)
        while len(chunk := file.read(32)) >= 8:
            length, kind = struct.unpack_from(">I4s", chunk)
            if kind == b"eXIf" or chunk[8:].startswith(_PNG_EXIF_KEYWORDS):
                return True
            start = file.seek(start + length + 12)  # The length, the kind and the checksum take four bytes each.
    return False
