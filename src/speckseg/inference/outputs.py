"""The prediction folder: masks and probabilities, written by the rule of `ownership`."""

import hashlib
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from speckseg.core.errors import InputError
from speckseg.core.lesion_tables import LESIONS_FILE, size_unit_of
from speckseg.core.ownership import OutputFolder
from speckseg.core.progress import log
from speckseg.core.storage import file_digest, link, require_replaceable, scratch_folder
from speckseg.data.cases import Alignment, Case, safe_file_name
from speckseg.data.labels.meaning import Labels
from speckseg.data.layouts.predictions import MANIFEST_FILE, PROBABILITIES_FOLDER, probability_folder
from speckseg.data.names import folded
from speckseg.data.series.selection import Origin
from speckseg.inference.manifest import (
    TABLE_FILES,
    Manifest,
    PredictedCase,
    PredictedVideo,
    adds_nothing_to,
    read_manifest,
)
from speckseg.inference.result import Result
from speckseg.io.dicom_paths import is_series
from speckseg.io.files import RASTER_EXTENSIONS, extension, files_behind, image_digest, is_dicom, stem, write_image
from speckseg.model.card import ModelCard

MaskFormat = Literal["same", "nifti", "dicom-seg", "rtstruct", "coco"]
DICOM_FORMATS = {"dicom-seg": "a DICOM-SEG", "rtstruct": "an RTSTRUCT"}
TABLES_SOURCE = "predict"
"""The tables and the report are of whatever the folder holds."""
SUPERSEDED_FOLDER = "superseded"
OVERLAY_FILE, FRAMES_FILE, TRACKS_FILE = "overlay.mp4", "frames.csv", "tracks.csv"

_PROBABILITY_STEPS = 1024


@dataclass(frozen=True)
class WriterOptions:
    mask_format: MaskFormat = "same"
    probabilities: bool = False
    precision: str = "auto"
    resume: bool = False
    overwrite: bool = False
    min_size: float = 0


class PredictionWriter:
    """Adds cases and videos to a folder. `claim` says which of them are to be predicted."""

    def __init__(
        self,
        folder: Path,
        card: ModelCard,
        cases: Sequence[Case],
        options: WriterOptions,
        origins: Mapping[Path, Origin] | None = None,
    ) -> None:
        self._origins = origins or {}
        self.folder = folder
        self.options = options
        self.output = OutputFolder(folder, options.overwrite, (path for case in cases for path in case.images.values()))
        self.file_names = _file_names(cases, card.plan.preprocessing.image_dims, options.mask_format, self._origins)
        map_format: MaskFormat = "same" if options.mask_format in DICOM_FORMATS else options.mask_format
        self._map_names = _file_names(cases, card.plan.preprocessing.image_dims, map_format, self._origins)
        self._labels = card.labels
        self._align = card.align
        self._maker = hashlib.sha256(
            json.dumps([card.model_dump(), options.probabilities, options.precision, options.mask_format]).encode()
        ).hexdigest()
        self._digests: dict[Path, str] = {}
        self.manifest = read_manifest(folder) or Manifest(labels=card.labels)
        self.kept: dict[str, str] = {}
        """For each mask or video whose earlier result stays in its place, the reason."""
        if self.manifest.labels != card.labels:
            raise InputError(f"{folder}: it holds predictions with other labels. Choose another folder.")

    def claim(self, cases: Sequence[Case], videos: Mapping[Path, str]) -> None:
        """List as unfinished what is to be predicted. A file that is no prediction stops the run before it starts."""
        self._require_free(cases, videos)
        self.manifest.min_size = self.options.min_size
        superseded = []
        for case in cases:
            name = self.file_names[case.name]
            stamp = self._stamp(case.images.values(), case.align)
            entry = PredictedCase(case=case.name, source=link(case.first_image, self.folder), stamp=stamp)
            entry.align = case.align or self._align
            if origin := self._origins.get(case.first_image):
                entry.series_key = origin.key
            earlier = self.manifest.masks.get(name)
            if earlier and earlier.lesions is not None and self._is_resumed(name, earlier.stamp, entry.stamp):
                continue
            if self._may_replace(name, self._case_files(case), case.first_image):
                self.manifest.masks[name] = entry
            elif self._may_supersede(earlier, entry, self._case_files(case)):
                superseded.append((name, entry, self._case_files(case)))
        for video, name in videos.items():
            stamp = f"{self._stamp([video])} {self.options.min_size:g}"  # Its tracks depend on the size.
            filmed = PredictedVideo(source=link(video, self.folder), stamp=stamp)
            before = self.manifest.videos.get(name)
            if before and before.frames is not None and self._is_resumed(name, before.stamp, filmed.stamp):
                continue
            if self._may_replace(name, self.output.written_below(name), video):
                self.manifest.videos[name] = filmed
        self._supersede(superseded)
        self.finish()

    def set_aside_unrecorded(self, cases: Sequence[Case]) -> None:
        """Move into superseded/ the files that lie in these cases' places and have no record."""
        for case in cases:
            for name in self._case_files(case):
                if not self.output.has_written(name):
                    self._move(name, self._superseded_home(name))

    def entry(self, case: Case) -> PredictedCase | None:
        """None if an earlier result is kept in its place."""
        name = self.file_names[case.name]
        return None if name in self.kept else self.manifest.masks[name]

    def source_digest(self, image: Path) -> str:
        """Asked for before the image is read, so that a later image under its name is not taken for it."""
        if image not in self._digests:
            self._digests[image] = image_digest(image)
        return self._digests[image]

    def write(self, case: Case, result: Result) -> None:
        name = self.file_names[case.name]
        # An earlier model's probabilities are obsolete: they would be scored with this mask.
        with self.output.staged(self.source_digest(case.first_image), name, self._case_files(case)) as scratch:
            if self.options.probabilities:
                write_probabilities(result, scratch, self._map_names[case.name])
            if self.options.mask_format == "rtstruct":
                _write_contours(result, scratch / name)
            else:
                result.save(scratch / name)
        found = {"trained_on": result.trained_on, "warnings": result.warnings, "lesions": result.measures}
        self.manifest.masks[name] = self.manifest.masks[name].model_copy(
            update=found | {"size_unit": size_unit_of(result.image.grid)}
        )

    @contextmanager
    def video_folder(self, video: Path, name: str) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the video's earlier ones once the block succeeds."""
        source = self.source_digest(video)
        with self.output.staged(source, f"{name}/{OVERLAY_FILE}", self.output.written_below(name)) as scratch:
            (scratch / name).mkdir()
            yield scratch / name

    def probability_files(self, case: Case) -> tuple[Path, ...]:
        return _probability_files(self.folder, self._labels, self._map_names[case.name])

    def finish(self) -> None:
        if (self.folder / MANIFEST_FILE).exists():  # It has been read, so nothing in it is lost.
            self.output.note_written([(MANIFEST_FILE, self.folder / MANIFEST_FILE)], TABLES_SOURCE)
        with self.output.staged(TABLES_SOURCE) as scratch:
            self.manifest.write(scratch)

    def _require_free(self, cases: Sequence[Case], videos: Mapping[Path, str]) -> None:
        self._recognise_tables()
        names = list(TABLE_FILES)
        for case in cases:
            if self.file_names[case.name] not in self.manifest.masks:
                names += [name for name in self._case_files(case) if not self.output.has_written(name)]
        for video, name in videos.items():
            if name in (PROBABILITIES_FOLDER, SUPERSEDED_FOLDER):
                raise InputError(f"{video}: its results would mix with the folder '{name}'. Rename it.")
            files = (f"{name}/{file}" for file in (OVERLAY_FILE, FRAMES_FILE, LESIONS_FILE, TRACKS_FILE))
            names += [file for file in files if not self.output.has_written(file)]
        self.output.require_free(names, TABLES_SOURCE)

    def _recognise_tables(self) -> None:
        """A table without a record is speckseg's if it says just what predictions.json says."""
        names = [name for name in TABLE_FILES if (self.folder / name).is_file() and not self.output.has_written(name)]
        if names and (self.folder / MANIFEST_FILE).is_file():
            with scratch_folder(self.folder) as scratch:
                self.manifest.write(scratch)
                for name in names:
                    if adds_nothing_to(self.folder / name, scratch / name):
                        self.output.note_written([(name, self.folder / name)], TABLES_SOURCE)

    def _case_files(self, case: Case) -> list[str]:
        paths = case_files(self.folder, self._labels, self.file_names[case.name], self._map_names[case.name])
        return [path.relative_to(self.folder).as_posix() for path in paths]

    def _is_resumed(self, name: str, earlier_stamp: str, stamp: str) -> bool:
        return self.options.resume and earlier_stamp == stamp and (self.folder / name).exists()

    def _may_replace(self, name: str, files: Sequence[str], image: Path) -> bool:
        objections = (self.output.objection(file, self.source_digest(image)) for file in files)
        if objection := next(filter(None, objections), None):
            self.kept[name] = f"{image} is not predicted. {objection}"
        return not objection

    def _may_supersede(self, earlier: PredictedCase | None, entry: PredictedCase, files: Sequence[str]) -> bool:
        """A series may have arrived in parts, and --resume predicts any input that has changed in its place."""
        if earlier is None:
            return False
        is_same_series = bool(entry.series_key) and earlier.series_key == entry.series_key
        is_due = is_same_series or (self.options.resume and earlier.source == entry.source)
        return is_due and all(map(self.output.sources, files))

    def _supersede(self, results: Sequence[tuple[str, PredictedCase, Sequence[str]]]) -> None:
        """Move untouched results into a prediction folder of their own, since the input may be another patient's."""
        if not results:
            return
        home = self._superseded_home(MANIFEST_FILE)
        earlier = {name: self.manifest.masks[name] for name, _, _ in results}
        moved = {
            name: entry.model_copy(update={"source": link(self.folder / entry.source, home)})
            for name, entry in earlier.items()
        }
        require_replaceable(self.folder / file for _, _, files in results for file in files)
        Manifest(labels=self._labels, masks=moved).write(home)
        for name, entry, files in results:
            for file in files:
                self._move(file, home)
            self.manifest.masks[name] = entry
            del self.kept[name]
        log.warning(
            "%d input(s) have changed since they were predicted. The earlier results are in %s.", len(moved), home
        )

    def _superseded_home(self, name: str) -> Path:
        """Named after that file's content, so that earlier results never share a folder."""
        return self.folder / SUPERSEDED_FOLDER / file_digest(self.folder / name)[:12]

    def _move(self, name: str, home: Path) -> None:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).replace(home / name)

    def _stamp(self, images: Iterable[Path], align: Alignment | None = None) -> str:
        # Copying can keep a file's size and time of writing, but not the time of its last change.
        states = [file.stat() for image in images for file in files_behind(image)]
        facts = [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
        return hashlib.sha256(f"{self._maker}{align or ''}{facts}".encode()).hexdigest()[:16]


def case_files(folder: Path, labels: Labels, mask_name: str, map_name: str) -> list[Path]:
    """The files that exist of one case's mask and probabilities."""
    images = [folder / mask_name, *_probability_files(folder, labels, map_name)]
    return [file for image in images if image.is_file() for file in files_behind(image) if file.parent == image.parent]


def write_probabilities(result: Result, folder: Path, name: str) -> None:
    for index, path in enumerate(_probability_files(folder, result.card.labels, name)):
        values = result.maps.probability(index)  # One class at a time, and changed in place: it is a whole scan.
        if extension(path) == ".png":
            values = (values * 255 + 0.5).astype(np.uint8)
        else:  # Steps turn the background into zeros, which compress well.
            np.floor(np.multiply(values, _PROBABILITY_STEPS, out=values), out=values)
            values /= _PROBABILITY_STEPS
        write_image(result.image.like(values), path)


def _write_contours(result: Result, path: Path) -> None:
    from speckseg.io.dicom.rtstruct_writer import write_structure_set  # pydicom loads only where there is DICOM.

    write_structure_set(result.image.like(result.classes), [entry.name for entry in result.card.labels.classes], path)


def _probability_files(folder: Path, labels: Labels, name: str) -> tuple[Path, ...]:
    return tuple(probability_folder(folder, entry.name, len(labels.classes)) / name for entry in labels.classes)


def _file_names(cases: Sequence[Case], dims: int, mask_format: MaskFormat, by_case: Container[Path]) -> dict[str, str]:
    """A single file keeps its name, unless files share one or it is in `by_case`."""
    stems = [
        stem(case.first_image)
        if len(case.images) == 1 and not (is_series(case.first_image) or case.first_image in by_case)
        else case.name
        for case in cases
    ]
    if len(set(map(folded, stems))) < len(stems):
        stems = [case.name for case in cases]
    stems = [safe_file_name(name) for name in stems]
    if len(set(map(folded, stems))) < len(stems):
        raise InputError("Two case names differ only in signs that file names cannot hold. Rename one.")

    def ending(source: Path) -> str:
        if mask_format not in ("same", "coco"):
            return ".nii.gz" if mask_format == "nifti" else ".dcm"
        if is_dicom(source):
            return ".png" if dims == 2 else ".nii.gz"
        return ".png" if dims == 2 and extension(source) in RASTER_EXTENSIONS else source.name[len(stem(source)) :]

    return {case.name: name + ending(case.first_image) for case, name in zip(cases, stems, strict=True)}
