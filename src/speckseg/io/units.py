"""Units of length, as file headers spell them."""

import re
import unicodedata

_MM_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    **dict.fromkeys(("dm", "decimeter", "decimetre"), 1e2),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
    **dict.fromkeys(("å", "angstrom", "ångström"), 1e-7),
    **dict.fromkeys(("pm", "picometer", "picometre"), 1e-9),
}


def mm_per_unit(unit: str) -> float | None:
    """None for anything but a metric length. Inches count as none, since they come from a print resolution."""
    unescaped = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), unit)  # As ImageJ writes.
    name = unicodedata.normalize("NFKC", unescaped).strip().lower()
    return _MM_PER_UNIT.get(name.removesuffix("s"))
