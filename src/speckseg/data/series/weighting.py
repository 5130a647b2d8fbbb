"""What kind of image an acquisition gives, in words from a fixed list."""

import re
from typing import Literal

from speckseg.io.acquisition import Acquisition

Weighting = Literal[
    "T1", "T2", "FLAIR", "PD", "STIR", "T2*", "TOF", "DWI", "b0", "ADC", "BOLD", "perfusion", "phase", "map"
]

_MISTAKABLE = ({"T1", "TOF"}, {"T1", "perfusion"}, {"T2", "STIR"}, {"T2*", "BOLD"}, {"T2*", "perfusion"}, {"DWI", "b0"})
_LEAST_DIFFUSION = 100
_COMPONENTS = {
    **dict.fromkeys(("W", "WATER"), "water"),
    **dict.fromkeys(("F", "FAT"), "fat"),
    **dict.fromkeys(("IP", "IN_PHASE"), "in phase"),
    **dict.fromkeys(("OP", "OPP_PHASE", "OUT_PHASE", "OUT_OF_PHASE"), "opposed phase"),
    **dict.fromkeys(("SUB", "SUBTRACT", "SUBTRACTION"), "subtraction"),
}


def _words(pattern: str) -> re.Pattern[str]:
    """Philips puts a letter before a processed series' name, as in sT1W and dADC."""
    return re.compile(rf"(?:(?<![a-z])[dse]?|(?<=[23]d)|(?<=ax)|(?<=sag)|(?<=cor))(?:{pattern})(?![a-z])")


_SPECIAL_WORDS: dict[Weighting, re.Pattern[str]] = {
    "ADC": _words("adc|apparent diffusion"),
    "map": _words("fa|colfa|tensor|r?cb[fv]|mtt|ttp|tmax|(?:field|t1|t2) ?map(?:ping)?"),
    "DWI": _words(r"dwi|dti|diff|diffusion|tracew?|b(?:800|1[045]00|2000)(?!\d)"),
    "T2*": _words(r"swi|swan|swip|hemo|t2\*|t2 ?star\w*|t2w? (?:fl2d|ffe|gre)"),
    "TOF": _words("tof|mra|angio"),
    "BOLD": _words("bold|fmri"),
    "perfusion": _words("perf|perfusion|p?c?asl|dsc"),
    "STIR": _words("stir"),
}
_FLAIR = re.compile(r"flair|dark ?fluid|\bda fl\b|\bt2f\b")
_PLAIN_WORDS: dict[Weighting, re.Pattern[str]] = {
    "T1": _words(r"t1(?:wi?|ce?|n|gd|post|pre)?(?!\d)|mp ?rage|bravo|f?spgr|vibe|lava|thrive"),
    "T2": _words(r"t2(?:wi?)?(?!\d)"),
    "PD": _words(r"pdw?(?!\d)"),
}
_WITH_AGENT = re.compile(
    r"\+ ?c\b|\bc ?\+|\b(?:t1w? ?)?(?:post|gd|gad|gado|ce|km|contrast)\b|\bt1c\b|\bpost ?(?:con|gad)"
)
_WITHOUT_AGENT = re.compile(r"\b(?:pre|non|no|without|wo|nativ|native)\b")
_AID_WORDS = _words(
    "locali[sz]er|loc|scout|survey|surview|topogram|smartbrain|3 ?pl(?:ane)?|calibration|asset cal|"
    "dose (?:report|info|record)|patient protocol|screen ?save"
)


def spaced(text: str) -> str:
    """In lower case, with one space in the place of each run of separators."""
    return re.sub(r"[^\w+*]+|_+", " ", text.casefold().replace("_", " ")).strip()


def weighting_of(acquisition: Acquisition) -> Weighting | None:
    """Of an MR series, if its header or its name tells."""
    if acquisition.modality not in ("MR", ""):
        return None
    text = spaced(acquisition.description or acquisition.protocol_name)
    return (
        _by_image_type(acquisition)
        or _by_special_words(text, acquisition)
        or _by_inversion(acquisition)
        or _by_plain_words(text, is_description=bool(acquisition.modality))
        or _by_timing(acquisition)
    )


def may_be_same(first: Weighting, second: Weighting) -> bool:
    """Timing alone cannot tell some kinds apart."""
    return first == second or {first, second} in _MISTAKABLE


def has_contrast_agent(acquisition: Acquisition) -> bool | None:
    """None for a name that says nothing of the sequence."""
    if not acquisition.modality and not weighting_of(acquisition):
        return None
    text = spaced(acquisition.description)
    return not _WITHOUT_AGENT.search(text) and (acquisition.names_contrast_agent or bool(_WITH_AGENT.search(text)))


def component_of(acquisition: Acquisition) -> str:
    """Such as the water image of a Dixon sequence."""
    return next((_COMPONENTS[word] for word in acquisition.image_type[2:] if word in _COMPONENTS), "")


def is_derived(acquisition: Acquisition) -> bool:
    return "DERIVED" in acquisition.image_type


def is_reformat(acquisition: Acquisition) -> bool:
    is_named = any(re.search("MPR|MIP|MNIP|REFORMAT|PROJECTION", word) for word in acquisition.image_type[2:])
    return is_named or (is_derived(acquisition) and "SECONDARY" in acquisition.image_type)


def is_aid(acquisition: Acquisition) -> bool:
    """Whether it serves to plan or to record the examination, as a localiser or a dose report does."""
    is_typed = not {"LOCALIZER", "SCREEN SAVE"}.isdisjoint(acquisition.image_type)
    return is_typed or bool(acquisition.modality and _AID_WORDS.search(spaced(acquisition.description)))


def _by_image_type(acquisition: Acquisition) -> Weighting | None:
    words = set(acquisition.image_type[2:])
    if words & {"ADC", "ADC_UNSPECIFIED"}:
        return "ADC"
    if words & {"FA", "EADC", "TENSOR"}:
        return "map"
    return "phase" if words & {"P", "PHASE"} else None


def _by_special_words(text: str, acquisition: Acquisition) -> Weighting | None:
    named = next((weighting for weighting, words in _SPECIAL_WORDS.items() if words.search(text)), None)
    b_value = acquisition.b_value
    if named == "DWI" and b_value is not None and b_value < _LEAST_DIFFUSION:
        return "b0"
    # GE keeps other numbers in the b-value's place, unless the sequence is echo-planar.
    is_weighted = (b_value or 0) >= _LEAST_DIFFUSION and "EP" in (acquisition.scanning_sequence or "EP")
    return named or ("DWI" if is_weighted or "DIFFUSION" in acquisition.image_type else None)


def _by_inversion(acquisition: Acquisition) -> Weighting | None:
    """The inversion time says what is made dark, whatever the series is called."""
    inversion_ms, echo_ms = acquisition.inversion_ms, acquisition.echo_ms
    if not inversion_ms or not echo_ms:
        return None
    if inversion_ms >= 1400 and echo_ms >= 60:
        return "FLAIR"
    if inversion_ms >= 400 and echo_ms < 40:
        return "T1"
    return "STIR" if 100 <= inversion_ms <= 280 and (acquisition.repetition_ms or 0) >= 1500 else None


def _by_plain_words(text: str, is_description: bool) -> Weighting | None:
    named = [weighting for weighting, words in _PLAIN_WORDS.items() if words.search(text)]
    if _FLAIR.search(text):  # Scanners have a "T1 FLAIR". In a file's name, T1 beside FLAIR numbers the visit.
        return "T1" if is_description and named == ["T1"] else "FLAIR"
    return named[0] if len(named) == 1 else None


def _by_timing(acquisition: Acquisition) -> Weighting | None:
    repetition_ms, echo_ms = acquisition.repetition_ms, acquisition.echo_ms
    sequence = acquisition.scanning_sequence
    if not repetition_ms or not echo_ms or "EP" in sequence:
        return None
    if "GR" in sequence:  # Its contrast also follows the spoiling, which headers state unreliably.
        return "T1" if echo_ms < 8 and (acquisition.flip_degrees or 90) <= 30 else None
    if "IR" in sequence:
        return None
    if repetition_ms < 900 and echo_ms < 30:
        return "T1"
    if repetition_ms >= 1800 and 8 < echo_ms < 45:
        return "PD"
    # Beyond these limits it may be a FLAIR whose inversion time was left out.
    return "T2" if 1800 <= repetition_ms < 8000 and 60 <= echo_ms < 200 else None
