"""What named segments mean. Their numbers differ from file to file, so classes go by name."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from speckseg.datasets.labels import LabelClass, Labels
from speckseg.datasets.names import folded
from speckseg.errors import InputError, raise_problems, unknown_name
from speckseg.progress import log

SegmentLists = Mapping[Path, Sequence[tuple[str, int]]]
"""For each file, the name and number of each segment."""

_ALIKE_NAMES = 0.75


class _Index:
    def __init__(self, files: SegmentLists) -> None:
        self.spelling: dict[str, str] = {}
        self.numbers: dict[str, set[int]] = defaultdict(set)
        for segments in files.values():
            for name, number in segments:
                self.spelling.setdefault(folded(name), name)
                self.numbers[folded(name)].add(number)
        self.names_in = {path: {folded(name) for name, _ in segments} for path, segments in files.items()}
        uses = Counter(number for numbers in self.numbers.values() for number in numbers)
        self.numbered_alike = all(
            len(own) == 1 and uses[min(own)] == 1 and min(own) > 0 for own in self.numbers.values()
        )

    def listing(self) -> str:
        return ", ".join(f"'{name}'" for name in list(self.spelling.values())[:30])

    def names_for(self, text: str) -> list[str]:
        """The segments that a --label asks for: by name or, where the files agree on it, by number."""
        parts = [text] if folded(text.strip()) in self.spelling else text.split(",")
        return [name for part in parts for name in self._named(part.strip())]

    def _named(self, part: str) -> list[str]:
        if folded(part) in self.spelling:
            return [folded(part)]
        low, _, high = part.partition("-")
        if not (low + high).isdecimal() or not low:
            raise unknown_name("segment", part, self.spelling.values())
        span = range(int(low), int(high or low) + 1)
        names = [name for name, own in self.numbers.items() if any(number in span for number in own)]
        if not names or any(number not in span for name in names for number in self.numbers[name]):
            raise InputError(
                f"The masks give the number {part} to no one segment. Choose by name from {self.listing()}."
            )
        return names


def segment_labels(files: SegmentLists, wanted: Sequence[str], ignore: Sequence[str], mixed: bool) -> Labels:
    """`mixed` says that other masks hold plain values, which must then agree with the segments' numbers."""
    index = _Index(files)
    if mixed and not index.numbered_alike:
        raise InputError("Some masks hold values, and others segments whose numbers vary. Save all in one way.")
    ignored = [name for spec in ignore for name in index.names_for(spec)]
    chosen = {}
    for spec in wanted:
        title, _, text = ("", "", spec) if folded(spec) in index.spelling else spec.rpartition("=")
        names = index.names_for(text)
        chosen[title.strip() or (index.spelling[names[0]] if len(names) == 1 else text)] = names
    if not wanted:
        rest = sorted(index.numbers.keys() - ignored, key=lambda name: (min(index.numbers[name]), name))
        if not any(names.issuperset(rest) for names in index.names_in.values()) and not index.numbered_alike:
            raise InputError(
                f"The masks name their segments differently ({index.listing()}). Say which to learn, and join the "
                "spellings of one thing, as in --label tumour=GTV,GTV1."
            )
        chosen = {index.spelling[name] or "lesion": [name] for name in rest} or {"lesion": []}
    given = Counter([*(name for names in chosen.values() for name in set(names)), *set(ignored)])
    if (twice := [name for name, uses in given.items() if uses > 1]) or (wanted and len(chosen) < len(wanted)):
        raise InputError(f"Classes may not overlap, but '{(twice or wanted)[0]}' is given twice. Give each once.")
    for names in chosen.values() if wanted else ():
        _require_no_misspelling(index, set(names), set(given))

    def values(names: Sequence[str]) -> tuple[int, ...]:
        return tuple(min(index.numbers[name]) for name in names) if index.numbered_alike else ()

    classes = tuple(
        LabelClass(name=title, values=values(names) or (position,), segments=tuple(names))
        for position, (title, names) in enumerate(chosen.items(), 1)
    )
    return Labels(classes=classes, ignored=values(ignored), ignored_segments=tuple(ignored), may_overlap=bool(wanted))


def predicted_segment_labels(truth: Labels, files: SegmentLists, model: Labels | None) -> Labels:
    """Which predicted segments stand for each true class. `model` is the labels of the model that drew them."""
    index, classes = _Index(files), []
    for entry in truth.classes:
        names = {entry.name, *entry.segments, *(() if entry.segments else map(str, entry.values))}
        names |= {own.name for own in model.classes if stands_for(own, entry)} if model else set()
        classes.append(entry.model_copy(update={"segments": tuple(sorted(set(map(folded, names))))}))
    if not any(name in index.spelling for entry in classes for name in entry.segments):
        if len(classes) > 1 or len(index.spelling) > 1:
            wanted = ", ".join(f"'{entry.name}'" for entry in classes)
            raise InputError(
                f"The predictions' segments ({index.listing()}) are none of the classes ({wanted}). Give each class "
                "its segment's name, as in --label NAME=1."
            )
        classes = [classes[0].model_copy(update={"segments": tuple(index.spelling)})]
    return Labels(classes=tuple(classes), may_overlap=True)


def stands_for(predicted: LabelClass, true: LabelClass) -> bool:
    if not true.segments:
        return predicted.values[0] in true.values
    return bool({folded(predicted.name), *predicted.segments} & {folded(true.name), *true.segments})


def _require_no_misspelling(index: _Index, names: set[str], given: set[str]) -> None:
    """A file that spells the lesion's name in another way would pass for a healthy case."""
    lacking = {path: held for path, held in index.names_in.items() if not held & names}
    distinct = given.union(*(held for held in index.names_in.values() if held & names))
    problems = [
        f"{path}: it has no segment '{index.spelling[name]}', but one named '{index.spelling[other]}'. If that is the "
        f"same, list both: --label '{index.spelling[name]},{index.spelling[other]}'. If not, add it to --ignore-label."
        for path, held in lacking.items()
        for other in sorted(held - distinct)
        for name in sorted(names)
        if name in other or other in name or difflib.SequenceMatcher(None, name, other).ratio() >= _ALIKE_NAMES
    ]
    raise_problems(problems)
    if lacking:
        log.warning(
            "%d masks have no segment '%s' and count as free of it, such as %s.",
            *(len(lacking), index.spelling[min(names)], next(iter(lacking))),
        )
