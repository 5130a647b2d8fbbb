"""What the names of files and folders say about their part in a data set."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from speckseg.io.files import stem

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "ts"), "test"),
}
_MASK_WORD = r"(?:masks?|labels?|labelmaps?|seg|segs|segmentations?|gt|gts|ground[ _-]?truths?|truth|annotations?)"
_IMAGE_WORD = r"(?:images?|imgs?|imaging|originals?|scans?|volumes?|frames?|data)"
_SPLIT_WORD = "|".join(SPLIT_WORDS)
_SEPARATOR = r"[ _.-]"
_FOLDER = re.compile(
    rf"(?:(?P<before>{_SPLIT_WORD}){_SEPARATOR}?)?(?:(?P<mask>{_MASK_WORD})|(?P<image>{_IMAGE_WORD})|(?:data)?set)?"
    rf"(?:{_SEPARATOR}?(?P<after>{_SPLIT_WORD}))?"
)
_MARKED_STEM = re.compile(
    rf"(?:(?P<before>.+?){_SEPARATOR}+)??(?:(?P<mask>{_MASK_WORD})|{_IMAGE_WORD})"
    rf"|(?:(?P<mask_first>{_MASK_WORD})|{_IMAGE_WORD})(?:{_SEPARATOR}+|(?=\d))(?P<after>.+)",
    re.IGNORECASE,
)
_MASK_FOLDER_ENDING = re.compile(rf"{_SEPARATOR}(?:masks?|labels|ground[ _-]?truths?)$")
_ENDING = re.compile(rf"(.+){_SEPARATOR}([^\W\d_][^\W_]*|00\d\d)")
_READER = re.compile(
    r"(?<![a-z])(?:reader|rater|annotator|observer|expert|grader|labell?er|reviewer|radiologist|doctor|dr|student|"
    r"(?:1st|2nd|3rd).manual)s?(?![a-z]{2})"
)
_NUMBERED = re.compile(rf"(.*?[^\W_]\)?)(?:{_SEPARATOR}+\(?|\(|(?<=[^\W\d_]))(\d{{1,3}})\)?")


@dataclass(frozen=True)
class Name:
    """A file's name, taken apart."""

    file: Path
    path: Path
    """Where the file lies, or the alias under which it pairs."""
    folders: tuple[str, ...]
    """The folders below the data set's root, less those that only say 'images' or 'masks'."""
    core: str
    """The stem, less a word such as 'mask' or 'image'."""
    in_mask_folder: bool
    marked_as_mask: bool
    split: str | None

    @property
    def is_mask(self) -> bool:
        return self.in_mask_folder or self.marked_as_mask


def parse_name(path: Path, root: Path) -> Name:
    folders = []
    in_mask_folder = False
    split = None
    for folder in path.relative_to(root).parts[:-1]:
        match = _FOLDER.fullmatch(folder.casefold())
        if not match:
            folders.append(folder)
            in_mask_folder |= bool(_MASK_FOLDER_ENDING.search(folder.casefold()))
            continue
        if match["mask"] or match["image"]:
            in_mask_folder = bool(match["mask"])
        if split_word := match["before"] or match["after"]:
            split = SPLIT_WORDS[split_word]
            folders.append(split)
    core, marked_as_mask = parse_stem(stem(path))
    return Name(path, path, tuple(folders), core, in_mask_folder, marked_as_mask, split)


def parse_stem(text: str) -> tuple[str, bool]:
    """The stem less a word such as 'mask' or 'image', and whether that word marks a mask."""
    marked = _MARKED_STEM.fullmatch(text)
    if not marked:
        return text, False
    return marked["before"] or marked["after"] or "", bool(marked["mask"] or marked["mask_first"])


def split_number(text: str) -> tuple[str, int | None]:
    """Part 'a_mask_1', 'a_mask2' or 'a (3)' from its last number, if it has one."""
    match = _NUMBERED.fullmatch(text)
    return (match[1], int(match[2])) if match else (text, None)


def names_reader(text: str) -> bool:
    """Whether the name seems to say who drew a mask, as 'rater2' does, and not what it shows."""
    return bool(_READER.search(text.casefold()))


def is_role_folder(name: str) -> bool:
    """Whether the name only says what the folder holds, as 'images' and 'train' do."""
    return bool(_FOLDER.fullmatch(name.casefold()))


def folded(text: str) -> str:
    """Text as it is compared: systems differ in letter case and in how they store accents."""
    return unicodedata.normalize("NFC", text).casefold()


def split_ending(core: str) -> tuple[str, str] | None:
    """Part 'case_t1ce', 'case_MA' or 'case_0000' from its ending. A plain number is part of the name."""
    match = _ENDING.fullmatch(core)
    return (match[1], match[2]) if match else None


def shared_start(sequences: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The folders or words with which all of them begin."""
    columns = zip(*sequences, strict=False)
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))


def distinct_names(paths: Sequence[Path]) -> list[str]:
    """The files' stems, led by as many folders as it takes to tell them apart."""
    parts = [(*path.absolute().parts[1:-1], stem(path)) for path in paths]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        names = ["_".join(part[-depth:]) for part in parts]
        if len(set(map(folded, names))) == len(names):
            return names
    stems = Counter(folded(stem(path)) for path in paths)
    if len({folded(path.name) for path in paths}) == len(paths):
        return [stem(path) if stems[folded(stem(path))] == 1 else path.name.replace(".", "_") for path in paths]
    return [f"{stem(path)}_{number}" for number, path in enumerate(paths, 1)]
