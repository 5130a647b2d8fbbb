"""The class names of annotation files and of class files, which unlike other segments share one numbering."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from difflib import SequenceMatcher
from itertools import combinations
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.data.labels.mask_facts import SegmentList, SegmentLists
from speckseg.data.labels.meaning import IGNORED, MAX_CLASSES
from speckseg.data.names import folded, names_reader, split_number

IGNORED_NAMES = ("__ignore__", "ignore*")
"""What labelme and QuPath call the areas that count as nothing."""

_ALIKE_SPELLINGS = 0.8
_NO_CLASS_NUMBER = 0


def numbered_alike(files: SegmentLists, from_a_list: Collection[Path]) -> dict[Path, SegmentList]:
    """Give each name one number: the tool's, if the files agree on it, or else its place in the alphabet.

    Files that take their names `from_a_list` can hold no other spelling, so each is given every class.
    """
    spellings: dict[str, str] = {}
    given = defaultdict(set)
    for segments in dict.fromkeys(files.values()):
        for name, number in segments:
            spellings.setdefault(folded(name), name)
            given[folded(name)].add(number)
    in_order = sorted(given, key=lambda name: (name in IGNORED_NAMES, min(given[name]), name))
    numbers = {name: min(given[name]) for name in in_order}
    is_usable = all(len(given[name]) == 1 and _NO_CLASS_NUMBER < numbers[name] < IGNORED for name in numbers)
    if not is_usable or len(set(numbers.values())) < len(numbers):
        numbers = {name: number for number, name in enumerate(in_order, 1)}
    every_class = tuple((spellings[name], number) for name, number in numbers.items())
    if not every_class:
        return {}
    return {
        path: every_class if path in from_a_list else tuple((name, numbers[folded(name)]) for name, _ in segments)
        for path, segments in files.items()
    }


def require_names_of_classes(files: SegmentLists) -> None:
    """Without --label, refuse names that may stand for readers, for single lesions, or for one thing twice."""
    held = {frozenset(folded(name) for name, _ in segments): path for path, segments in files.items()}
    names = sorted(frozenset().union(*held))
    if not 1 < len(names) <= MAX_CLASSES:
        return
    if readers := [name for name in names if names_reader(name)]:
        raise InputError(
            f"The masks seem to be of several readers ({', '.join(names)}), which are never merged unasked. Pick one, "
            f"as in --label '{readers[0]}'."
        )
    for first, second in combinations(names, 2):
        is_apart = not any({first, second} <= together for together in held)
        if _number_lesions(first, second, held) or (is_apart and _are_spelt_alike(first, second)):
            raise InputError(
                f"The masks name both '{first}' and '{second}'. If that is one class, join all its names, as in "
                f"--label 'lesion={first},{second}'. If not, give each class with a --label."
            )


def _are_spelt_alike(first: str, second: str) -> bool:
    """'grade 1' and 'grade 2' differ on purpose, and 'tumor' and 'tumour' do not."""
    has_other_number = all(re.search(r"\d", name) for name in (first, second))
    has_other_number &= re.findall(r"\d+", first) != re.findall(r"\d+", second)
    return not has_other_number and SequenceMatcher(None, first, second).ratio() >= _ALIKE_SPELLINGS


def _number_lesions(first: str, second: str, held: Mapping[frozenset[str], Path]) -> bool:
    """Whether the names are X1 and X2, and X2 occurs only beside X1, which also occurs alone."""
    (base, one), (other_base, two) = split_number(first), split_number(second)
    if base != other_base or (one, two) != (1, 2):
        return False
    beside_first = [second in together for together in held if first in together]
    return not all(beside_first) and all(first in together for together in held if second in together)
