"""The prediction folder: masks, probabilities, lesions.csv, and predictions.json, which lists what is there."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from speckseg.datasets.cases import Case, safe_file_name
from speckseg.datasets.labels import Labels
from speckseg.datasets.names import folded
from speckseg.datasets.predictions import PROBABILITIES_FOLDER, probability_folder
from speckseg.errors import InputError, raise_problems
from speckseg.inference.card import ModelCard
from speckseg.inference.result import Result
from speckseg.io.dicom_paths import is_series
from speckseg.io.files import PICTURE_EXTENSIONS, extension, is_dicom, stem, write_image
from speckseg.lesions import Lesion
from speckseg.storage import link, write_csv, write_json

MANIFEST_FILE, LESIONS_FILE = "predictions.json", "lesions.csv"
MaskFormat = Literal["same", "nifti", "dicom-seg"]

LESION_COLUMNS = (
    "label",
    "centre_x",
    "centre_y",
    "centre_z",
    "voxels",
    "size",
    "longest_diameter",
    "unit",
    "confidence",
)
_PROBABILITY_STEPS = 1024


class PredictedCase(BaseModel):
    case: str
    source: str
    """The first image, from the folder."""
    stamp: str = ""
    """A digest of the model, the options and the input's size and time."""
    trained_on: bool = False
    warnings: list[str] = []
    lesions: list[Lesion] | None = None
    """None until the mask is written."""


class PredictedVideo(BaseModel):
    source: str
    stamp: str = ""
    lesions: int = 0
    frames: int | None = None
    """None until its folder is written."""
    warnings: list[str] = []


Entry = TypeVar("Entry", PredictedCase, PredictedVideo)


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    labels: Labels
    masks: dict[str, PredictedCase] = {}
    """By file name."""
    videos: dict[str, PredictedVideo] = {}
    """By folder name."""


def read_manifest(folder: Path) -> Manifest | None:
    path = folder / MANIFEST_FILE
    try:
        return Manifest.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError:
        raise InputError(
            f"{path}: damaged, or not of this speckseg's making. Use another folder, or remove it."
        ) from None


class PredictionWriter:
    """Adds cases to a folder. It replaces an earlier prediction of the same input, and no other file."""

    def __init__(
        self,
        folder: Path,
        card: ModelCard,
        cases: Sequence[Case],
        mask_format: MaskFormat,
        videos: Mapping[Path, str] | None = None,
        options: object = None,
        resume: bool = False,
    ) -> None:
        """With `resume`, what this model finished from the same inputs and `options` stays."""
        self.folder, self._labels = folder, card.labels
        self.file_names = _file_names(cases, card.plan.image_dims, mask_format)
        self._map_names = (
            _file_names(cases, card.plan.image_dims, "same") if mask_format == "dicom-seg" else self.file_names
        )
        earlier = read_manifest(folder)
        if earlier and earlier.labels != card.labels:
            raise InputError(f"{folder}: it holds predictions with other labels. Choose another folder.")
        if not earlier and (folder / LESIONS_FILE).exists():
            raise InputError(f"{folder / LESIONS_FILE}: this file would be overwritten. Choose another folder.")
        self.manifest, clashes = earlier or Manifest(labels=card.labels), list[str]()
        maker = hashlib.sha256(f"{card.model_dump_json()}{options}".encode()).hexdigest()

        def claim(entries: dict[str, Entry], name: str, entry: Entry) -> None:
            old, exists = entries.get(name), (folder / name).exists()
            if name == PROBABILITIES_FOLDER or (exists and (not old or old.source != entry.source)):
                owner = f"the prediction for {old.source}" if old else "no prediction of speckseg's"
                clashes.append(f"{folder / name}: this is {owner}. It is not overwritten: choose another folder.")
            entries[name] = old if resume and exists and old and old.stamp == entry.stamp else entry

        for case in cases:
            stamp = _stamp(maker, case.images.values())
            entry = PredictedCase(case=case.name, source=link(case.first_image, folder), stamp=stamp)
            claim(self.manifest.masks, self.file_names[case.name], entry)
        for video, name in (videos or {}).items():
            claim(self.manifest.videos, name, PredictedVideo(source=link(video, folder), stamp=_stamp(maker, [video])))
        raise_problems(clashes[:3])

    def entry(self, case: Case) -> PredictedCase:
        return self.manifest.masks[self.file_names[case.name]]

    def write(self, case: Case, result: Result, probabilities: bool) -> None:
        if probabilities:
            write_probabilities(result, self.folder, self._map_names[case.name])
        else:
            for path in self.probability_files(case):
                path.unlink(missing_ok=True)  # An earlier model's map would be scored with this mask.
        result.save(self.folder / self.file_names[case.name])
        entry = self.entry(case)
        entry.trained_on, entry.warnings, entry.lesions = result.trained_on, result.warnings, result.lesions

    def probability_files(self, case: Case) -> tuple[Path, ...]:
        return _probability_files(self.folder, self._labels, self._map_names[case.name])

    def finish(self) -> None:
        write_json(self.folder / MANIFEST_FILE, self.manifest.model_dump(mode="json"))
        write_csv(self.folder / LESIONS_FILE, ("case", *LESION_COLUMNS, "trained_on"), self._lesion_rows())

    def _lesion_rows(self) -> Iterable[dict[str, object]]:
        for entry in self.manifest.masks.values():
            for lesion in entry.lesions or ():
                yield lesion_cells(lesion) | {"case": entry.case, "trained_on": entry.trained_on}


def _stamp(maker: str, inputs: Iterable[Path]) -> str:
    # A series among several has no file of its own, and a missing file is named later.
    places = (path if path.exists() else path.parent for path in inputs)
    states = [(path.stat().st_size, path.stat().st_mtime_ns) for path in places if path.exists()]
    return hashlib.sha256(f"{maker}{states}".encode()).hexdigest()[:16]


def lesion_cells(lesion: Lesion) -> dict[str, object]:
    return vars(lesion) | dict(zip(LESION_COLUMNS[1:4], lesion.centre, strict=True))


def write_probabilities(result: Result, folder: Path, name: str) -> None:
    for index, path in enumerate(_probability_files(folder, result.card.labels, name)):
        values = result.maps.probability(index)  # One class at a time, and changed in place: it is a whole scan.
        if extension(path) == ".png":
            values = (values * 255 + 0.5).astype(np.uint8)
        else:  # Steps turn the background into zeros, which compress well.
            np.floor(np.multiply(values, _PROBABILITY_STEPS, out=values), out=values)
            values /= _PROBABILITY_STEPS
        write_image(result.image.like(values), path)


def _probability_files(folder: Path, labels: Labels, name: str) -> tuple[Path, ...]:
    return tuple(probability_folder(folder, entry.name, len(labels.classes)) / name for entry in labels.classes)


def _file_names(cases: Sequence[Case], dims: int, mask_format: MaskFormat) -> dict[str, str]:
    """A single file keeps its name, unless files share one."""
    stems = [
        stem(case.first_image) if len(case.images) == 1 and not is_series(case.first_image) else case.name
        for case in cases
    ]
    if len(set(map(folded, stems))) < len(stems):
        stems = [case.name for case in cases]
    stems = [safe_file_name(name) for name in stems]
    if len(set(map(folded, stems))) < len(stems):
        raise InputError("Two case names differ only in signs that file names cannot hold. Rename one.")

    def ending(source: Path) -> str:
        if mask_format != "same":
            return ".nii.gz" if mask_format == "nifti" else ".dcm"
        if is_dicom(source):
            return ".png" if dims == 2 else ".nii.gz"
        return ".png" if dims == 2 and extension(source) in PICTURE_EXTENSIONS else source.name[len(stem(source)) :]

    return {case.name: name + ending(case.first_image) for case, name in zip(cases, stems, strict=True)}
