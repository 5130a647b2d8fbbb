"""Give the images of a folder or a table the annotations that are drawn on them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.annotations.files import is_annotation, read_sheet, read_sheets
from speckseg.data.annotations.sheet import Sheet
from speckseg.data.cases import Case, Dataset
from speckseg.data.masks.entries import split_entry
from speckseg.data.names import SPLIT_WORDS, distinct_names, folded, parse_name, parse_stem, shared_start
from speckseg.data.patients.groups import joined
from speckseg.io.files import stem

_WORD = re.compile(r"[^\W\d_]+")
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.\w+")
_MANY_NAMESAKES = 8


class ImageIndex:
    """Finds the image of a sheet. Tools state its name, and seldom a path that still holds."""

    def __init__(self, root: Path, files: Iterable[Path], preferred: Collection[Path] = ()) -> None:
        self._root = root
        self._preferred = preferred
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in files:
            self._by_stem[plain_stem(path)].append(path)
            self._by_folder[path.parent.name, plain_stem(path)].append(path)

    @property
    def stems(self) -> Collection[str]:
        return self._by_stem.keys()

    def image_of(self, sheet: Sheet) -> Path | None:
        split = self._split(sheet.file)
        for name in map(Path, (*sheet.image_names, parse_stem(sheet.image_names[0])[0])):
            found = self._by_stem.get(plain_stem(name), [])
            if len(found) > _MANY_NAMESAKES:
                found = self._by_folder.get((name.parent.name or sheet.file.parent.name, plain_stem(name)), found)
            found = [path for path in found if not split or self._split(path) in (split, None)]
            if found:
                return self._best(found, name, sheet)
        return None

    def _split(self, path: Path) -> str | None:
        return parse_name(path, self._root).split if path.is_relative_to(self._root) else None

    def _best(self, found: Sequence[Path], name: Path, sheet: Sheet) -> Path:
        hints = {folded(part) for part in (*sheet.file.parts[:-1], *re.split(r"[ _.-]", sheet.file.stem))}

        def likeness(path: Path) -> tuple[int, ...]:
            return (
                path in self._preferred,
                len(shared_start([path.parts[::-1], name.parts[::-1]])),
                len(shared_start([path.parts, sheet.file.parts])),
                sum(folded(part) in hints for part in path.parts[:-1]),
                self._split(path) == _split_in_name(sheet.file),
                -len(path.parts),
            )

        best, *others = sorted(found, key=likeness, reverse=True) if len(found) > 1 else found
        if others and likeness(others[0]) == likeness(best):
            raise InputError(
                f"{sheet.file}: its image '{name}' may be {best} or {others[0]}. Keep one, or list the pairs in a CSV."
            )
        return best


def sheets_by_image(sheets: Sequence[Sheet], index: ImageIndex, problems: list[str]) -> dict[Path, Sheet]:
    """Shapes whose image is absent, and two files that outline one image, add to `problems`."""
    found: dict[Path, Sheet] = {}
    without_image = defaultdict(list)
    rivals = {}
    for sheet in sheets:
        image = index.image_of(sheet)
        if image is None:
            if sheet.shapes:
                without_image[sheet.file].append(sheet.image_names[0])
            continue
        earlier = found.setdefault(image, sheet)
        if earlier is not sheet and earlier.drawn and sheet.drawn:
            rivals[earlier.file, sheet.file] = image
        elif (bool(sheet.drawn), len(sheet.shapes)) > (bool(earlier.drawn), len(earlier.shapes)):
            found[image] = sheet
    problems += [
        f"{file}: {len(names)} of its images, such as '{names[0]}', were not found. Add them, or remove their entries."
        for file, names in without_image.items()
    ]
    problems += [
        f"{image}: both {first} and {second} outline it, and they are never merged. Keep one of them, give it as the "
        "data set, or list the pairs in a CSV."
        for (first, second), image in rivals.items()
    ]
    return found


def with_sheets(dataset: Dataset, sheets: dict[Path, Sheet]) -> Dataset:
    """A mask file wins over shapes. YOLO writes no file for an image without any."""
    is_yolo = any(sheet.is_relative for sheet in sheets.values())
    splits = _splits_by_file_name({sheet.file for sheet in sheets.values() if sheet.entry is not None})
    own_sheets = [next(filter(None, map(sheets.get, case.images.values())), None) for case in dataset.cases]
    annotated_splits = {case.split for case, sheet in zip(dataset.cases, own_sheets, strict=True) if sheet}
    cases = []
    for case, sheet in zip(dataset.cases, own_sheets, strict=True):
        if sheet and not case.mask:
            case = _with_sheet(replace(case, split=case.split or splits.get(sheet.file)), sheet)
        elif is_yolo and not case.mask and case.split in annotated_splits:
            case = replace(case, is_presumed_healthy=True)
        cases.append(case)
    originals = [match[1] if (match := _ROBOFLOW_COPY.fullmatch(stem(case.first_image))) else None for case in cases]
    return replace(dataset, cases=joined(cases, originals, joins_identified=False))


def cases_of_sheets(sheets: Sequence[Sheet]) -> list[Case]:
    """For annotations without their images, which is enough to score predictions."""
    splits = _splits_by_file_name({sheet.file for sheet in sheets if sheet.entry is not None})
    names = distinct_names([sheet.file.parent / sheet.image_names[0] for sheet in sheets])
    return [
        replace(_with_sheet(Case(name, {}, split=splits.get(sheet.file)), sheet), mask=sheet.path)
        for name, sheet in zip(names, sheets, strict=True)
    ]


def with_listed_sheets(dataset: Dataset) -> Dataset:
    """For a table whose column of masks names annotation files, be it one for each image or one for all."""
    listed = defaultdict(list)
    for case in dataset.cases:
        if case.mask and not case.further_masks and is_annotation(case.mask):
            listed[case.mask].append(case)
    problems: list[str] = []
    found: dict[str, Case] = {}
    for mask, cases in listed.items():
        try:
            sheets = [] if split_entry(mask)[1] else read_sheets(mask) or []
            if not sheets or sheets[0].entry is None:
                found |= {case.name: _with_sheet(case, sheets[0] if sheets else read_sheet(mask)) for case in cases}
                continue
            index = ImageIndex(dataset.source.parent, [case.first_image for case in cases])
            by_image = sheets_by_image(sheets, index, [])
        except InputError as error:
            problems.append(str(error))
            continue
        for case in cases:
            sheet = by_image.get(case.first_image)
            found[case.name] = _with_sheet(case, sheet) if sheet else case.with_masks(())
    raise_problems(problems)
    return replace(dataset, cases=[found.get(case.name, case) for case in dataset.cases])


def _with_sheet(case: Case, sheet: Sheet) -> Case:
    is_presumed_healthy = sheet.may_be_unlabelled and not sheet.shapes
    has_mask = sheet.drawn or not (sheet.prompts or is_presumed_healthy)
    return replace(
        case,
        mask=sheet.path if has_mask else None,
        prompt_file=sheet.path if sheet.prompts else None,
        is_presumed_healthy=is_presumed_healthy,
    )


def _splits_by_file_name(files: Collection[Path]) -> dict[Path, str]:
    """instances_train2017.json beside instances_val2017.json. A lone test.json says nothing."""
    splits = {file: split for file in files if (split := _split_in_name(file))}
    return splits if len(set(splits.values())) > 1 else {}


def _split_in_name(file: Path) -> str | None:
    words = _WORD.findall(file.stem.casefold())
    return next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS and len(word) > 2), None)


def plain_stem(path: Path) -> str:
    return folded(stem(path)).removesuffix(".ome")
