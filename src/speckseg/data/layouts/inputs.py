"""Account for every file that `predict` is given: it is predicted, passed over for a reason, or a failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.layouts.discovery import find_inputs
from speckseg.data.names import distinct_names, folded
from speckseg.data.splits import select_cases
from speckseg.io.dicom_paths import is_dicom_file
from speckseg.io.files import files_behind, is_dicom
from speckseg.io.video import is_video
from speckseg.io.walk import walk

_UNREADABLE_IMAGES = (
    *(".heic", ".heif", ".avif", ".jxl", ".psd", ".pgm", ".ppm", ".pnm", ".tga", ".exr"),
    *(".raw", ".dng", ".cr2", ".cr3", ".nef", ".arw"),
    *(".hdr", ".img", ".img.gz", ".mgz", ".mgh", ".mnc", ".par", ".rec", ".gipl", ".vtk", ".vti", ".brik"),
    *(".dcm.gz", ".nrrd.gz", ".mha.gz", ".nii.bz2", ".e2e", ".fda", ".fds"),
    *(".svs", ".ndpi", ".mrxs", ".scn", ".vsi", ".bif", ".isyntax", ".czi", ".nd2", ".lif", ".lsm", ".oib", ".ims"),
    *(".mpg", ".mpeg", ".wmv", ".flv", ".mts", ".3gp"),
)
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_LITTER = ("thumbs.db", "desktop.ini")
_DICOM_REASONS = {
    "aside": "a DICOM scout or screenshot",
    "mask": "a DICOM mask",
    "other": "DICOM without an image, such as a report",
    "damaged": "a damaged DICOM file",
}


@dataclass
class Inputs:
    cases: list[Case]
    videos: dict[Path, str]
    """Each video's name."""
    passed_over: dict[Path, str]
    """Why each other file, or each folder that was not entered, is not predicted."""
    failures: list[str] = field(default_factory=list)
    """A message for each image in a format that cannot be read."""


def gather_inputs(
    sources: Sequence[Path], channels: Sequence[str], dims: int, split: str | None, fold: int | None
) -> Inputs:
    """What a model with these channels and `dims` is to predict."""
    passed_over: dict[Path, str] = {}
    files = {
        source: [file for _, found in walk(source, passed_over) for file in found]
        for source in sources
        if source.is_dir()
    }
    found = find_inputs([source for source in sources if not is_video(source)], channels, dims, passed_over)
    cases = select_cases(found, split, fold)
    passed_over |= _unused_images(found, cases, channels)

    videos = [source for source in sources if is_video(source)]
    takes_videos = dims == 2 and split is None and fold is None
    if videos and not takes_videos:
        raise InputError(f"{videos[0]}: a video needs a model of 2D images, and no --split or --fold.")
    if takes_videos:
        in_folders = [file for inside in files.values() for file in inside if is_video(file)]
        videos = list(dict.fromkeys([*videos, *in_folders]))
    names = distinct_names([video.with_suffix("") for video in videos])
    inputs = Inputs(cases, dict(zip(videos, map(safe_file_name, names), strict=True)), passed_over)

    images = [path for case in found for path in case.images.values()]
    named = [*images, *passed_over]
    companions = [file for path in named if path.is_file() and not is_dicom(path) for file in files_behind(path)]
    known = {path.absolute() for path in (*named, *companions, *videos, *sources)}
    for source, inside in files.items():
        _account_for(inputs, source, [file for file in inside if file.absolute() not in known], known)
    return inputs


def _unused_images(found: Sequence[Case], chosen: Sequence[Case], channels: Sequence[str]) -> dict[Path, str]:
    chosen_names = {case.name for case in chosen}
    wanted = set(map(folded, channels))
    reasons: dict[Path, str] = {}
    for case in found:
        if case.name not in chosen_names:
            reasons |= dict.fromkeys(case.images.values(), "outside the chosen split or fold")
        elif wanted <= set(map(folded, case.images)):
            unused = [path for channel, path in case.images.items() if folded(channel) not in wanted]
            reasons |= dict.fromkeys(unused, "a channel that the model does not use")
    return reasons


def _account_for(inputs: Inputs, source: Path, files: Sequence[Path], known: set[Path]) -> None:
    """Give a reason or a failure for each of `files` that is not a part of a known image."""
    dicom_files = set(filter(is_dicom_file, files))
    if dicom_files:
        inputs.passed_over |= {path: reason for path, reason in _dicom_apart(source, known) if path in dicom_files}
    for file in files:
        name = file.name.lower()
        if file in dicom_files or name in _LITTER:
            continue
        if name.endswith(_UNREADABLE_IMAGES):
            inputs.failures.append(f"{file}: this format cannot be read. Convert it to PNG, TIFF, NIfTI or MP4.")
        elif is_video(file):
            inputs.passed_over[file] = "a video, which needs a model of 2D images and no --split or --fold"
        elif name.endswith(_ARCHIVES):
            inputs.passed_over[file] = "an archive, which must be unpacked first"
        else:
            inputs.passed_over[file] = "not an image in a supported format"
    inputs.failures = list(dict.fromkeys(inputs.failures))


def _dicom_apart(source: Path, known: set[Path]) -> Iterator[tuple[Path, str]]:
    """The DICOM files that are not the slices of a known series."""
    from speckseg.io.dicom.series import scan  # pydicom loads only where there is DICOM.

    contents = scan(source)
    unused = [headers for path, headers in contents.series.items() if path.absolute() not in known]
    for header in (*contents.singles, *(header for headers in unused for header in headers)):
        yield header.path, _DICOM_REASONS.get(header.kind, "a DICOM image that belongs to no case")
