"""Sort the images that `predict` has found into studies, by their headers or else by their folders and names."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from speckseg.core.errors import InputError
from speckseg.data.cases import Case
from speckseg.data.series.weighting import is_aid, spaced, weighting_of
from speckseg.io.acquisition import Acquisition, read_side_file
from speckseg.io.dicom_paths import is_series
from speckseg.io.failures import naming_file
from speckseg.io.files import RASTER_EXTENSIONS, extension, is_dicom, stem

if TYPE_CHECKING:
    from speckseg.io.dicom.headers import Header

_WHOLE_SCANS = ("CT", "MR", "PT", "NM")
_BIDS_VISIT = re.compile(r"sub-[^\W_]+(?:_ses-[^\W_]+)?")
_CONVERTER_ENDINGS = re.compile(
    r"(?:_(?:e\d+|c\d+|i\d+|t\d{3,}|ph|real|imaginary|ADC|Eq_\d+|Tilt_\d+|Crop_\d+|ROI\d+))+$"
)


@dataclass(frozen=True, eq=False)
class Series:
    path: Path
    acquisition: Acquisition
    cases: Sequence[Case]
    """The case that it was found in or, for a 2D model, one for each slice."""
    channels: int | None = None
    is_flat: bool = False
    parts: Sequence[Series] = ()
    """Its echoes or b-values."""
    is_named: bool = False
    """Whether the user gave this very path."""

    @property
    def is_aid(self) -> bool:
        return self.is_flat or is_aid(self.acquisition)

    @property
    def title(self) -> str:
        """Such as MR-5."""
        return "" if self.acquisition.number is None else f"{self.acquisition.modality}-{self.acquisition.number}"

    def __str__(self) -> str:
        facts = [self.title, f"'{self.acquisition.description}'" if self.acquisition.description else ""]
        return f"{self.path} ({' '.join(filter(None, facts))})" if self.acquisition.modality else str(self.path)


@dataclass
class Study:
    series: list[Series] = field(default_factory=list)
    is_loose: bool = False
    """Whether several series of one kind may all be meant, as the files of many patients in one folder are."""


class Sources:
    """What the user gave, and the DICOM headers below it."""

    def __init__(self, paths: Sequence[Path], images: Sequence[Path]) -> None:
        self._given = set(paths)
        self._folders = {path for path in paths if path.is_dir()}
        self._headers: dict[Path, Sequence[Header]] = {}
        self._parts: dict[Path, Mapping[Path, Sequence[Header]]] = {}
        self._homes: dict[Path, Path] = {}
        dicom = [image for image in images if self.holds(image) and is_dicom(image)]
        if dicom:
            self._read(dicom)

    def holds(self, image: Path) -> bool:
        """False for an image that a table lists."""
        return self.is_given(image) or self.folder_of(image) is not None

    def is_given(self, image: Path) -> bool:
        return image in self._given

    def folder_of(self, image: Path) -> Path | None:
        return next((folder for folder in (image, *image.parents) if folder in self._folders), None)

    def headers(self, image: Path) -> Sequence[Header]:
        return self._headers.get(image, ())

    def parts(self, image: Path) -> Mapping[Path, Sequence[Header]]:
        return self._parts.get(image, {})

    def is_cine(self, image: Path) -> bool:
        return any(header.is_cine for header in self.headers(image))

    def series_of(self, dicom_slice: Path) -> Path | None:
        return self._homes.get(dicom_slice)

    def key(self, image: Path) -> str:
        """A digest that a DICOM image keeps when it is moved or completed. Empty without its identifiers."""
        if not (headers := self.headers(image)) or not headers[0].series:
            return ""
        first = headers[0]
        contrasts = sorted({f"{one.echo_numbers}{one.image_type}{one.b_value}" for one in headers})
        member = contrasts if is_series(image) else first.instance
        return hashlib.sha256(str([first.patient, first.study, first.series, member]).encode()).hexdigest()[:16]

    def _read(self, images: Sequence[Path]) -> None:
        from speckseg.io.dicom.series import headers_behind, scan  # pydicom loads only where there is DICOM.

        folders = {self.folder_of(image) or (image.parent if is_series(image) else None) for image in images}
        for contents in map(scan, filter(None, folders)):
            self._headers |= {
                one.path: [one] for stack in (contents.singles, *contents.series.values()) for one in stack
            }
            self._headers |= contents.stacks
            self._parts |= contents.parts
            self._homes |= {one.path: path for path, stack in contents.series.items() for one in stack}
        self._headers |= {
            image: headers_behind(image) for image in images if image.is_file() and not self.headers(image)
        }


def find_studies(cases: Sequence[Case], sources: Sources, dims: int, needs_all: bool) -> list[Study]:
    """With `needs_all`, also of the files whose names do not tell what they are."""
    found = [(path, case) for case in cases for path in case.images.values() if sources.holds(path)]
    dicom = [(path, case) for path, case in found if sources.headers(path)]
    if dims == 2:
        return _dicom_studies(_sliced_series(dicom, sources), sources, dims)
    volumes = [
        (path, case) for path, case in found if not sources.headers(path) and extension(path) not in RASTER_EXTENSIONS
    ]
    studies = _dicom_studies({path: [case] for path, case in dicom}, sources, dims)
    return studies + _file_studies(volumes, sources, needs_all)


def _sliced_series(slices: Sequence[tuple[Path, Case]], sources: Sources) -> dict[Path, list[Case]]:
    series = defaultdict(list)
    for path, case in slices:
        if (home := sources.series_of(path)) and not case.mask:
            series[home].append(case)
    return series


def _dicom_studies(found: Mapping[Path, Sequence[Case]], sources: Sources, dims: int) -> list[Study]:
    studies: dict[object, Study] = defaultdict(Study)
    copies: Counter[object] = Counter()
    for path, cases in found.items():
        headers = sources.headers(path)
        first = headers[0]
        if first.kind == "damaged":
            continue
        with suppress(InputError):  # It stays a case, and reading it will name the damage.
            parts = [_described(part, cases, sources) for part in sources.parts(path)]
            series = replace(_described(path, cases, sources), parts=parts)
            visit = (first.patient, first.study or first.acquired[:8]) if first.study or first.patient else path
            content = visit, first.series, min(header.instance for header in headers)
            copies[content] += 1
            studies[visit, copies[content]].series.append(series)  # A copy of a study is a study of its own.
    for study in studies.values():  # Both eyes and both breasts are meant, as is every sweep of an ultrasound.
        study.is_loose = dims == 2 or not any(one.acquisition.modality in _WHOLE_SCANS for one in study.series)
    return list(studies.values())


def _described(path: Path, cases: Sequence[Case], sources: Sources) -> Series:
    from speckseg.io.dicom.description import describe

    found = describe(sources.headers(path))
    return Series(path, found.acquisition, cases, found.channels, found.is_flat, is_named=sources.is_given(path))


def _file_studies(files: Sequence[tuple[Path, Case]], sources: Sources, needs_all: bool) -> list[Study]:
    converted: dict[object, Study] = defaultdict(Study)
    by_folder = defaultdict(list)
    for path, case in files:
        acquisition = read_side_file(path)
        series = Series(path, acquisition or Acquisition(stem(path)), [case], is_named=sources.is_given(path))
        if acquisition:
            converted[_visit(path, acquisition)].series.append(_with_shape(series))
        elif needs_all or weighting_of(series.acquisition):
            by_folder[path.parent].append(series)
    return [*converted.values(), *(Study(series, is_loose=True) for series in by_folder.values())]


def _with_shape(series: Series) -> Series:
    import nibabel

    with suppress(InputError), naming_file(series.path):  # Reading it will name the damage.
        *space, channels = (*nibabel.Nifti1Image.from_image(nibabel.load(series.path)).shape, 1, 1)[:4]
        return replace(series, channels=channels, is_flat=min(space) == 1)
    return series


def _visit(path: Path, acquisition: Acquisition) -> object:
    """A converted file's folder, and what its name says beyond its series: the patient, say, or the study's time."""
    if bids := _BIDS_VISIT.match(path.name):
        return path.parent.parent, bids[0]  # Its series lie in anat/, dwi/ and so on.
    name = f" {spaced(_CONVERTER_ENDINGS.sub('', stem(path)))} "
    for text in sorted(_series_texts(acquisition), key=len, reverse=True):
        name = " ".join(name.rsplit(f" {text} ", 1))
    # dcm2niix adds a letter to a name that is taken.
    name = re.sub(rf" 0*{acquisition.number}[a-z]? (?=$)|(?<=^) 0*{acquisition.number} ", " ", name)
    return path.parent, *(word for word in name.split() if not weighting_of(Acquisition(word)))


def _series_texts(acquisition: Acquisition) -> Iterator[str]:
    for text in (acquisition.description, acquisition.protocol_name):
        if text:
            yield spaced(text.replace("*", " "))
