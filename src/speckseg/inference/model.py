"""A trained model: the one predictor, for every view and runtime."""

import copy
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.image import Image
from speckseg.core.progress import log
from speckseg.data.cases import Case
from speckseg.data.channels import keep_layers, pick_channels, read_case_image, without_alpha
from speckseg.data.layouts.discovery import find_inputs
from speckseg.data.series.selection import select_series
from speckseg.data.series.studies import Sources
from speckseg.detection.operating_point import OperatingPoint
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.inference.close_up import CloseUps
from speckseg.inference.outlining.by_close_ups import outline_lesion
from speckseg.inference.outlining.by_contrast import Scene
from speckseg.inference.outlining.reading import Points, read_prompts
from speckseg.inference.result import Result
from speckseg.inference.test_time_augmentation import second_look
from speckseg.inference.tiling import predict_slices
from speckseg.model.card import ModelCard, read_card
from speckseg.model.runtimes.devices import resolve_device
from speckseg.model.runtimes.interface import Runtime
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.selection import open_runtimes
from speckseg.model.training_range import in_training_unit
from speckseg.model.wanted_series import wanted_series
from speckseg.preprocessing.prepared_image import PreparedImage

type Source = str | os.PathLike[str] | Mapping[str, str | os.PathLike[str]] | Case | Image | Array
_MAX_WARNED_CASES = 5
MANY_FRAMES = 50  # Fewer end sooner with all cores on each.


class Model:
    def __init__(self, card: ModelCard, runtime: Runtime, close_up: Runtime | None = None, device: str = "cpu") -> None:
        self.card = card
        self._runtime = runtime
        self._close_up = close_up
        self._warned_cases = 0
        preprocessing = card.plan.preprocessing
        # Reading and writing overlap the network's work. Scans take turns at it, since each needs much memory.
        self._turn = threading.Lock() if preprocessing.image_dims == 3 else nullcontext()
        if preprocessing.image_dims == 3:
            self.cases_at_once = 2
        else:
            self.cases_at_once = 3 if device == "cpu" or preprocessing.view == "tiles" else 16

    def predict(self, source: Source) -> Result:
        """Predict one case.

        Args:
            source: A file, a case's folder, a mapping of channel names to files, a 2D array or an `Image`.

        Raises:
            InputError: If it cannot be read, or has other dimensions or channels than the model takes.
        """
        image, files = self._read(source)
        with _naming(files):
            return self._predict_image(image, files)

    def outline(
        self,
        source: Source,
        inside: Points = (),
        outside: Points = (),
        box: Points | None = None,
        start: Array | None = None,
    ) -> Result:
        """Outline the one lesion that the prompts mean.

        Points are indices of the result's mask: (row, column) in a picture, and (i, j, k) in a volume.

        Args:
            source: As for `predict`.
            inside: Points on the lesion.
            outside: Points that are not.
            box: Two opposite corners of a box around it.
            start: An earlier mask of it, to be corrected.

        Raises:
            InputError: If the model has no close-up stage, the image does not suit it, or a prompt is impossible.
        """
        image, files = self._read(source)
        with _naming(files):
            close_ups = self._close_ups(image)
            if close_ups is None:
                raise InputError("This model has no close-up stage, which outlining needs. Train a default one.")
            prompts = read_prompts(image, close_ups.grid, inside, outside, box, start)
        sketch = outline_lesion(close_ups, Scene.of(image, close_ups.grid.axes), prompts)
        maps = ProbabilityMaps.of_part(
            sketch.class_index, sketch.probabilities, sketch.corner, image.grid.shape, close_ups.grid
        )
        # The person has judged the lesion, so no limit on size or confidence may drop it.
        unlimited = (OperatingPoint(),) * len(self.card.operating_points)
        return Result(image, maps, self.card.model_copy(update={"operating_points": unlimited}), files)

    def close_ups(self, image: Image) -> CloseUps | None:
        """The close-up stage, ready to look anywhere in this image. None if the model has no such stage."""
        return self._close_ups(self._read(image)[0])

    def aimed_at(self, sensitivity: float | None = None, max_false_alarms: float | None = None) -> Self:
        """The same network, at the operating point that met these demands on its validation cases.

        Args:
            sensitivity: The least share of lesions to find.
            max_false_alarms: The most false alarms a case.

        Raises:
            InputError: If no point met them.
        """
        aimed = copy.copy(self)
        aimed.card = self.card.aimed_at(sensitivity, max_false_alarms)
        return aimed

    def for_cases(self, count: int) -> Self:
        """The same model, set up to predict that many cases, `cases_at_once` at a time."""
        shared = copy.copy(self)
        is_many_frames = self.card.plan.preprocessing.view == "frames" and count >= MANY_FRAMES
        if is_many_frames and isinstance(self._runtime, OnnxRuntime):
            shared._runtime = self._runtime.for_overlapping_calls()
        if is_many_frames and isinstance(self._close_up, OnnxRuntime):
            shared._close_up = self._close_up.for_overlapping_calls()
        return shared

    def stream(self, sources: Iterable[Source]) -> Iterator[Result]:
        """One result for each source, as it arrives."""
        return map(self.predict, sources)

    def _read(self, source: Source) -> tuple[Image, tuple[Path, ...]]:
        if isinstance(source, Image | np.ndarray):
            image = without_alpha(source if isinstance(source, Image) else Image(source))
            return keep_layers(image, self.card.layers), ()
        case = pick_channels(self._case(source), self.card.channels)
        case = replace(case, layers=self.card.layers, align=case.align or self.card.align)
        return read_case_image(case), tuple(case.images.values())

    def _close_ups(self, image: Image) -> CloseUps | None:
        if self._close_up is None:
            return None
        return CloseUps(self._prepared(image, whole=True), self.card.plan, self._close_up)

    def _prepared(self, image: Image, whole: bool = False) -> PreparedImage:
        return PreparedImage(in_training_unit(image, self.card.training_range), self.card.plan.preprocessing, whole)

    def _case(self, source: str | os.PathLike[str] | Mapping[str, str | os.PathLike[str]] | Case) -> Case:
        if isinstance(source, Case):
            return source
        if isinstance(source, Mapping):
            return Case("input", {name: Path(path) for name, path in source.items()})
        path, dims = Path(source), self.card.plan.preprocessing.image_dims
        cases = find_inputs([path], self.card.channels, dims)
        if path.is_dir():
            sources = Sources([path], [image for case in cases for image in case.images.values()])
            selection = select_series(cases, sources, wanted_series(self.card), dims)
            raise_problems(selection.failures)
            cases = selection.cases
        if len(cases) != 1:
            raise InputError(f"{source}: it holds {len(cases)} cases. Use speckseg.predict(model, inputs, output).")
        return cases[0]

    def _predict_image(self, image: Image, sources: tuple[Path, ...]) -> Result:
        plan = self.card.plan
        with self._turn:
            prepared = self._prepared(image)
            slices = predict_slices(prepared.voxels(), plan.preprocessing, self._runtime)
            if plan.detection.uses_test_time_augmentation:
                slices = (None if one is None else second_look(one, prepared, plan, self._runtime) for one in slices)
            maps = ProbabilityMaps.gather(slices, image.grid.shape, prepared.grid)
            if self._close_up and plan.close_up.weight:
                maps = CloseUps(prepared, plan, self._close_up).revise(maps)
        result = Result(image, maps, self.card, sources)
        if result.warnings and self._warned_cases < _MAX_WARNED_CASES:
            self._warned_cases += 1
            log.warning("%s: %s", sources[0] if sources else "The image", " ".join(result.warnings))
        return result


@contextmanager
def _naming(files: tuple[Path, ...]) -> Iterator[None]:
    """Puts the image's file before the message of a fault in it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{files[0]}: {error}") if files else error from None


def load(
    folder: str | os.PathLike[str], device: str = "auto", network: str | None = None, precision: str = "auto"
) -> Model:
    """Open a model folder. On the CPU this needs neither torch nor a download.

    Args:
        folder: What `train` wrote.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".
        network: Runs the weights in this network, in torch. Only this imports a custom one: a folder never does.
        precision: "auto" for the fastest that the model bears, or "float32".

    Raises:
        InputError: If the folder is no model's, is damaged or is of a newer format, or the device is absent.
    """
    folder = Path(folder)
    device = resolve_device(device)
    card = read_card(folder)
    runtime, close_up = open_runtimes(folder, card, device, network, precision)
    return Model(card, runtime, close_up, device)
