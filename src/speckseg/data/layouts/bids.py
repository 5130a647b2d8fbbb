"""BIDS: a case is a subject's session, its scans are the channels, and its masks lie among the derivatives."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from speckseg.data.cases import Case, Dataset
from speckseg.data.layouts.csv_rows import read_rows
from speckseg.data.masks.entries import entry_path
from speckseg.data.names import folded, parse_name
from speckseg.io.files import extension, stem

_NAME = re.compile(r"(sub-[A-Za-z0-9]+)(?:_(ses-[A-Za-z0-9]+))?_(.+)")
_DATA_TYPES = ("anat", "dwi", "perf", "pet", "ct")
_MASK_WORDS = {"mask", "msk", "dseg", "seg", "roi", "lesion", "lesions", "label", "labels", "manual", "segmentation"}
_NO_LESIONS = ("desc-brain", "label-brain", "brainmask", "probseg", "defacemask", "desc-aseg", "desc-aparcaseg")
_PARTS_OF_SESSION = ("run-", "chunk-")


@dataclass(frozen=True)
class _File:
    path: Path
    subject: str
    session: str
    """With the subject, as in sub-01_ses-2."""
    parts: tuple[str, ...]
    """The rest of the name."""
    pipeline: str | None
    """The folder in derivatives/, which is empty if the subjects lie there directly."""

    @property
    def is_mask(self) -> bool:
        return self.parts[-1].casefold().rpartition("-")[2] in _MASK_WORDS or self.parts[-1].startswith("label-")

    @property
    def run(self) -> tuple[str, ...]:
        return tuple(part for part in self.parts if part.startswith(_PARTS_OF_SESSION))

    @property
    def space(self) -> str:
        return next((part for part in self.parts if part.startswith("space-")), "")

    @property
    def channel(self) -> str:
        return "_".join(part for part in self.parts if part not in (*self.run, self.space))

    @property
    def kind(self) -> tuple[str, ...]:
        """What tells a mask from the session's other masks."""
        return (self.pipeline or "", *self.channel.split("_"))


def read(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> Dataset | None:
    found = list(filter(None, (_parse(path, root) for path in files)))
    scans = [file for file in found if not file.is_mask and not _is_by_product(file)]
    masks = [file for file in found if file.is_mask and not _is_by_product(file)]
    if not scans or not (masks or len(known_channels) > 1):
        return None
    by_session = defaultdict(list)
    for file in scans:
        by_session[file.session].append(file)
    masks_by_session = defaultdict(list)
    for file in masks:
        masks_by_session[file.session].append(file)
    outlined = {session: _on_scans(found, by_session[session]) for session, found in masks_by_session.items()}
    kinds = {mask: mask.kind for found in outlined.values() for mask in found}
    class_names = _distinct_parts(set(kinds.values()))
    named = {name for mask in kinds for name in _named_channels(mask, by_session[mask.session])}
    cases = []
    stray = [
        f"{found[0].path}: this mask has no scan of its session and space. Add the scan, or remove the mask."
        for session, found in masks_by_session.items()
        if not outlined[session]
    ]
    for session, its_scans in by_session.items():
        its_masks = outlined.get(session, [])
        for run, images in _runs(_in_space_of(its_masks, its_scans)).items():
            if named and not known_channels:  # The other scans of a session seldom share its grid.
                images = [file for file in images if file.channel in named]
            if not images:
                continue
            own = _masks_of_run(its_masks, run)
            paths = [entry_path(mask.path, class_names[kinds[mask]]) if class_names else mask.path for mask in own]
            if len({kinds[mask] for mask in own}) < len(own):
                stray.append(f"{images[0].path}: several masks fit it ({own[0].path}, {own[1].path}). Keep one.")
            split = parse_name(images[0].path, root).split
            channels = {file.channel: file.path for file in images}
            case = Case("_".join((session, *run)), channels, group=folded(images[0].subject), split=split)
            cases.append(case.with_masks(paths))
    used = {path for case in cases for path in case.images.values()}
    values = {} if class_names or not kinds else _value_names(root, next(iter(kinds)))
    return Dataset(root, cases, stray, values, unused=[path for path in files if path not in used])


def _parse(path: Path, root: Path) -> _File | None:
    match = _NAME.fullmatch(stem(path))
    folders = path.relative_to(root).parts[:-1]
    if not match or "sourcedata" in folders or not extension(path).startswith(".nii"):
        return None
    subject, session, rest = match.groups()
    pipeline = None
    if "derivatives" in folders:
        below = folders[folders.index("derivatives") + 1 :]
        pipeline = below[0] if below and below[0] != subject else ""
    elif subject not in folders or folders[-1] not in _DATA_TYPES:
        return None
    return _File(path, subject, f"{subject}_{session}" if session else subject, tuple(rest.split("_")), pipeline)


def _is_by_product(file: _File) -> bool:
    """Brain masks, tissue maps and what is made of functional runs."""
    telling = file.parts if file.is_mask else file.parts[-1:]
    return any(part.casefold() in _NO_LESIONS for part in telling) or file.path.parent.name in ("func", "fmap")


def _on_scans(masks: Sequence[_File], scans: Sequence[_File]) -> list[_File]:
    """The masks in the space of the raw scans or, failing that, in that of derived ones."""
    for candidates in ([scan for scan in scans if scan.pipeline is None], scans):
        spaces = {scan.space for scan in candidates}
        if "" in spaces:  # A space may also be named after a raw scan.
            spaces |= {"space-orig", "space-native", "space-individual"}
            spaces |= {f"space-{scan.parts[-1]}" for scan in candidates}
        if fitting := [mask for mask in masks if mask.space in spaces]:
            return fitting
    return []


def _in_space_of(masks: Sequence[_File], scans: Sequence[_File]) -> list[_File]:
    """The scans that lie where the masks do. Raw ones win over derived ones."""
    space = masks[0].space if masks else ""
    placed = [scan for scan in scans if scan.space == space] or [scan for scan in scans if not scan.space] or scans
    return [scan for scan in placed if scan.pipeline is None] or list(placed)


def _runs(scans: Sequence[_File]) -> dict[tuple[str, ...], list[_File]]:
    """Repeated scans are separate cases, and a scan that was made once goes with each."""
    runs = sorted({scan.run for scan in scans} - {()})
    if len(runs) < 2:
        return {(): list(scans)}
    return {run: [scan for scan in scans if scan.run in (run, ())] for run in runs}


def _masks_of_run(masks: Sequence[_File], run: tuple[str, ...]) -> list[_File]:
    return [mask for mask in masks if not run or mask.run == run]


def _named_channels(mask: _File, scans: Sequence[_File]) -> set[str]:
    """The scans that a mask such as sub-01_T2w_seg names, and so was drawn on."""
    said = f"_{mask.channel}_{mask.space.removeprefix('space-')}_"
    return {scan.channel for scan in scans if f"_{scan.channel}_" in said}


def _distinct_parts(kinds: set[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """A class name for each of several kinds of masks, from the parts in which they differ."""
    if len(kinds) < 2:
        return {}
    shared = set.intersection(*map(set, kinds))
    names = {}
    for kind in kinds:
        own = [part for part in kind if part and part not in shared] or kind[1:]
        telling = [part for part in own if part not in _MASK_WORDS - {"lesion", "lesions"}] or own
        names[kind] = "_".join(part.removeprefix("label-").removeprefix("desc-") for part in telling)
    if len(set(map(folded, names.values()))) < len(names):
        return {kind: "_".join(filter(None, kind)) for kind in kinds}
    return names


def _value_names(root: Path, mask: _File) -> dict[int, str]:
    """From the nearest table of a discrete segmentation's values."""
    folders = [folder for folder in mask.path.parents if folder.is_relative_to(root)]
    tables = [mask.path.with_name(f"{stem(mask.path)}.tsv"), *(folder / "dseg.tsv" for folder in folders)]
    table = next(filter(Path.is_file, tables), None)
    if table is None:
        return {}
    (_, header), *rows = read_rows(table, {"index", "name"}.issubset, "it needs the columns 'index' and 'name'.")
    entries = [dict(zip(header, row, strict=False)) for _, row in rows]
    return {int(row["index"]): row["name"] for row in entries if row.get("index", "").isdecimal() and row.get("name")}
