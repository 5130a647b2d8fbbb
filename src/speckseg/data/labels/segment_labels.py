"""What named segments mean. Their numbers differ from file to file, so classes go by name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems, unknown_name
from speckseg.data.labels.mask_facts import SegmentLists
from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.data.names import folded

_BACKGROUND = "background"
"""--label background=NAME says that a segment is none of the classes."""
_LISTED_NAMES = 30


class _Index:
    def __init__(self, files: SegmentLists) -> None:
        self.spelling: dict[str, str] = {}
        self.numbers: dict[str, set[int]] = defaultdict(set)
        lists = dict.fromkeys(files.values())
        for segments in lists:
            for name, number in segments:
                self.spelling.setdefault(folded(name), name)
                self.numbers[folded(name)].add(number)
        names = {segments: {folded(name) for name, _ in segments} for segments in lists}
        self.names_in = {path: names[segments] for path, segments in files.items()}
        uses = Counter(number for numbers in self.numbers.values() for number in numbers)
        self.numbered_alike = all(
            len(numbers) == 1 and uses[min(numbers)] == 1 and min(numbers) > 0 for numbers in self.numbers.values()
        )

    def listing(self, names: Collection[str] | None = None) -> str:
        """These folded names, or all, as the files spell them."""
        listed = [spelt for name, spelt in self.spelling.items() if names is None or name in names]
        return ", ".join(f"'{name}'" for name in listed[:_LISTED_NAMES])

    def beside(self, names: Collection[str]) -> set[str]:
        """These names, and all that share a file with one of them."""
        return set(names).union(*(held for held in self.names_in.values() if not held.isdisjoint(names)))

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
        names = [name for name, numbers in self.numbers.items() if any(number in span for number in numbers)]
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
    declared = [spec for spec in wanted if folded(spec).startswith(f"{_BACKGROUND}=")]
    background = [name for spec in declared for name in index.names_for(spec.partition("=")[2])]
    wanted = [spec for spec in wanted if spec not in declared]
    chosen = {}
    for spec in wanted:
        title, _, text = spec.rpartition("=")
        if folded(spec) in index.spelling:  # A segment's name may hold an equals sign.
            title, text = "", spec
        names = index.names_for(text)
        chosen[title.strip() or (index.spelling[names[0]] if len(names) == 1 else text)] = names
    if not wanted:
        rest = sorted(index.numbers.keys() - {*ignored, *background}, key=lambda name: (min(index.numbers[name]), name))
        if not any(names.issuperset(rest) for names in index.names_in.values()) and not index.numbered_alike:
            raise InputError(
                f"The masks name their segments differently ({index.listing()}). Say which to learn, and join the "
                "spellings of one thing, as in --label tumour=GTV,GTV1."
            )
        chosen = {index.spelling[name] or "lesion": [name] for name in rest} or {"lesion": []}
    given = Counter([*(name for names in chosen.values() for name in set(names)), *set(ignored), *set(background)])
    twice = [name for name, uses in given.items() if uses > 1]
    if twice or (wanted and len(chosen) < len(wanted)):
        raise InputError(f"Classes may not overlap, but '{(twice or wanted)[0]}' is given twice. Give each once.")

    def values(names: Sequence[str]) -> tuple[int, ...]:
        return tuple(min(index.numbers[name]) for name in names) if index.numbered_alike else ()

    classes = tuple(
        LabelClass(name=title, values=values(names) or (position,), segments=tuple(names))
        for position, (title, names) in enumerate(chosen.items(), 1)
    )
    labels = Labels(
        classes=classes,
        ignored=values(ignored),
        ignored_segments=tuple(ignored),
        may_overlap=bool(wanted),
        background_segments=tuple(background),
    )
    require_no_other_name(files, labels)
    in_healthy_masks: set[str] = set()
    for held in index.names_in.values():
        if any(held.isdisjoint(names) for names in chosen.values()):
            in_healthy_masks |= held
    return labels.model_copy(update={"background_segments": (*background, *sorted(in_healthy_masks - given.keys()))})


def require_no_other_name(files: SegmentLists, labels: Labels) -> None:
    """A file that calls the lesion by another name would pass for a healthy case."""
    problems = [
        f"{path}: it has no segment '{expected}', but one named '{other}'. If that is the same, list both: --label "
        f"'{expected},{other}'. If not, add --label '{_BACKGROUND}={other}'."
        for path, expected, other in _other_names(_Index(files), labels, labels.classes)
    ]
    raise_problems(problems)


def _other_names(index: _Index, labels: Labels, classes: Sequence[LabelClass]) -> Iterator[tuple[Path, str, str]]:
    """Each file that lacks a class, the class's names, and a name in the file that may mean the same.

    A name is known to mean something else if some file holds it beside the class.
    """
    settled = {name for entry in labels.classes for name in entry.segments}
    settled |= {*labels.ignored_segments, *labels.background_segments}
    for entry in classes:
        distinct = settled | index.beside(entry.segments)
        expected = ",".join(index.spelling[name] for name in entry.segments if name in index.spelling) or entry.name
        for path, held in index.names_in.items():
            for other in sorted(held - distinct):
                yield path, expected, index.spelling[other]


def segment_notes(files: SegmentLists, labels: Labels, noun: str) -> list[str]:
    """Which files lack a class, and which segments count as background."""
    index = _Index(files)
    notes = []
    for entry in labels.classes:
        lacking = [path for path, held in index.names_in.items() if held and held.isdisjoint(entry.segments)]
        if lacking and entry.segments:
            notes.append(
                f"{len(lacking)} of {len(files)} {noun} have no segment '{entry.name}' and count as free of it, "
                f"such as {lacking[0]}."
            )
    used = {name for entry in labels.classes for name in entry.segments}
    if unused := index.spelling.keys() - used - set(labels.ignored_segments):
        notes.append(f"These segments of the {noun} count as background: {index.listing(unused)}.")
    return notes


def predicted_segment_labels(
    truth: Labels, files: SegmentLists, model: Labels | None, others: Collection[str]
) -> Labels:
    """Which predicted segments stand for each true class.

    `model` is the labels of the model that drew them, and `others` are all the names that the truth knows.
    """
    index = _Index(files)
    classes = []
    for entry in truth.classes:
        names = {entry.name, *entry.segments}
        if not entry.segments:
            names.update(map(str, entry.values))
        if model:
            names.update(learnt.name for learnt in model.classes if stands_for(learnt, entry))
        classes.append(entry.model_copy(update={"segments": tuple(sorted(set(map(folded, names))))}))
    background = {*map(folded, others), *truth.background_segments, *truth.ignored_segments}
    unknown = index.spelling.keys() - background
    predicted = [entry for entry in classes if not index.spelling.keys().isdisjoint(entry.segments)]
    if unknown and not predicted:
        if len(classes) > 1 or len(unknown) > 1:
            wanted = ", ".join(f"'{entry.name}'" for entry in classes)
            raise InputError(
                f"The predictions' segments ({index.listing()}) are none of the classes ({wanted}). Give each class "
                "its segment's name, as in --label NAME=1."
            )
        classes = [classes[0].model_copy(update={"segments": tuple(unknown)})]
    labels = Labels(classes=tuple(classes), may_overlap=True, background_segments=tuple(sorted(background)))
    problems = [
        f"{path}: it has no segment '{expected}' as other predictions do, but one named '{other}'. "
        "Rename or remove that."
        for path, expected, other in _other_names(index, labels, [] if model else predicted)
    ]
    raise_problems(problems)
    return labels


def stands_for(predicted: LabelClass, true: LabelClass) -> bool:
    if not true.segments:
        return predicted.values[0] in true.values
    return bool({folded(predicted.name), *predicted.segments} & {folded(true.name), *true.segments})
