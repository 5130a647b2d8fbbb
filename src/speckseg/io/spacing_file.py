"""The JSON file in which nnU-Net keeps a TIFF's spacing."""

import re
from pathlib import Path


def find_spacing_file(path: Path) -> Path | None:
    """NAME.json serves NAME.tif and the channels NAME_0000.tif, NAME_0001.tif and so on."""
    names = dict.fromkeys([path.stem, re.sub(r"_\d{4}$", "", path.stem)])
    candidates = (path.with_name(f"{name}.json") for name in names)
    # Annotation tools keep JSON files of their own under these names.
    return next((file for file in candidates if file.is_file() and b'"spacing"' in file.read_bytes()), None)
