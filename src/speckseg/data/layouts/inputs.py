"""Account for every file that `predict` is given: it is predicted, passed over for a reason, or a failure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.layouts.discovery import find_inputs
from speckseg.data.names import distinct_names, folded
from speckseg.data.series.choice import Wanted
from speckseg.data.series.selection import Origin, Selection, select_series
from speckseg.data.series.studies import Sources
from speckseg.data.splits import select_cases
from speckseg.io.acquisition import SIDE_FILE_ENDINGS
from speckseg.io.dicom_paths import is_dicom_file
from speckseg.io.files import extension, files_behind, is_dicom, stem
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
_VIDEO = "a video, which needs a model of 2D images and no --split or --fold"
_ARCHIVE = "an archive, which must be unpacked first"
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
    """A message for each image in a format that cannot be read, and for each study that is refused."""
    origins: dict[Path, Origin] = field(default_factory=dict)
    """By their first image, of the cases whose names must stay apart from those of earlier runs."""

    @property
    def holds_unusable_images(self) -> bool:
        return not {_ARCHIVE, _VIDEO}.isdisjoint(self.passed_over.values())


def gather_inputs(
    sources: Sequence[Path],
    channels: Sequence[str],
    dims: int,
    split: str | None,
    fold: int | None,
    wanted: Sequence[Wanted] = (),
) -> Inputs:
    """What a model with these channels and `dims` is to predict. `wanted` picks among the series of each study."""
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
    given = Sources(sources, [path for case in cases for path in case.images.values()])
    if takes_videos:
        cines = [case.first_image for case in cases if given.is_cine(case.first_image)]
        cases = [case for case in cases if not given.is_cine(case.first_image)]
        in_folders = [file for inside in files.values() for file in inside if is_video(file)]
        videos = list(dict.fromkeys([*videos, *in_folders, *cines]))
    names = distinct_names([video.with_suffix("") if is_video(video) else video for video in videos])
    inputs = Inputs(cases, dict(zip(videos, map(safe_file_name, names), strict=True)), passed_over)
    if wanted:
        _take_selection(inputs, select_series(cases, given, wanted, dims))

    images = [path for case in found for path in case.images.values()]
    named = [*images, *passed_over]
    companions = [file for path in named if path.is_file() and not is_dicom(path) for file in files_behind(path)]
    companions += [
        path.with_name(stem(path) + ending) for path in named if extension(path) for ending in SIDE_FILE_ENDINGS
    ]
    known = {path.absolute() for path in (*named, *companions, *videos, *sources)}
    for source, inside in files.items():
        _account_for(inputs, source, [file for file in inside if file.absolute() not in known], known)
    return inputs


def _take_selection(inputs: Inputs, selection: Selection) -> None:
    for path in selection.taken:
        inputs.passed_over.pop(path, None)
    inputs.passed_over |= selection.passed_over
    inputs.cases, inputs.origins, inputs.failures = selection.cases, selection.origins, selection.failures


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
            inputs.passed_over[file] = _VIDEO
        elif name.endswith(_ARCHIVES):
            inputs.passed_over[file] = _ARCHIVE
        else:
            inputs.passed_over[file] = "not an image in a supported format"
    inputs.failures = list(dict.fromkeys(inputs.failures))


def _dicom_apart(source: Path, known: set[Path]) -> Iterator[tuple[Path, str]]:
    """The DICOM files that are not the slices of a known series."""
    from speckseg.io.dicom.series import scan  # pydicom loads only where there is DICOM.

    contents = scan(source)
    unused = [
        header
        for path, headers in contents.series.items()
        if known.isdisjoint(one.absolute() for one in (path, *contents.parts.get(path, ())))
        for header in headers
    ]
    studies = {headers[0].study for headers in contents.series.values()}
    studies |= {header.study for header in contents.singles if header.path.absolute() in known}
    for header in (*contents.singles, *unused):
        reason = _DICOM_REASONS.get(header.kind, "a DICOM image that belongs to no case")
        yield (
            header.path,
            f"{reason}, in a study with nothing to predict" if header.study and header.study not in studies else reason,
        )
