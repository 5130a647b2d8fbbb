"""What Pillow does not tell of a image's header."""

import struct
from pathlib import Path

_PNG_SIGNATURE_BYTES = 8
_PNG_DEPTH_OFFSET = 24
_PNG_EXIF_KEYWORDS = (b"Raw profile type exif", b"XML:com.adobe.xmp")
_RIFF_HEADER_BYTES = 12
_WEBP_FRAME_HEADER_BYTES = 16
_CODESTREAM_START = b"\xff\x4f\xff\x51"
_CODING_STYLE_MARKER = b"\xff\x52"
_WAVELET_OFFSET = 13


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


def png_has_16_bit_channels(path: Path) -> bool:
    """Whether it holds colour or alpha at 16 bits."""
    with path.open("rb") as file:
        file.seek(_PNG_DEPTH_OFFSET)
        bit_depth, colour_type = file.read(2)
    return bit_depth == 16 and colour_type != 0


def webp_is_lossy(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.seek(_RIFF_HEADER_BYTES)
        while len(chunk := file.read(8)) == 8:
            kind, length = struct.unpack("<4sI", chunk)
            if kind == b"VP8 ":  # The lossless kind is VP8L.
                return True
            skipped = _WEBP_FRAME_HEADER_BYTES if kind == b"ANMF" else length + length % 2
            start = file.seek(start + 8 + skipped)
    return False


def jpeg_2000_is_lossy(path: Path) -> bool:
    """Whether it uses the irreversible wavelet. A reversible one that was cut to a size leaves no trace."""
    content = path.read_bytes()
    start = content.index(_CODESTREAM_START) + 2
    while content[start : start + 2] != _CODING_STYLE_MARKER:
        start += 2 + struct.unpack_from(">H", content, start + 2)[0]
    return content[start + _WAVELET_OFFSET] == 0
