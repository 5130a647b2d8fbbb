"""A trained model: the one predictor, for every view and runtime."""

import copy
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.core.image import Image
from speckseg.core.progress import log
from speckseg.data.cases import Case, keep_layers, pick_channels, read_case_image, without_alpha
from speckseg.data.layouts.discovery import find_inputs
from speckseg.detection.probabilities import ProbabilityMaps
from speckseg.inference.result import Result
from speckseg.inference.test_time_augmentation import second_look
from speckseg.inference.tiling import predict_slices
from speckseg.model.card import ModelCard, read_card
from speckseg.model.runtimes.devices import resolve_device
from speckseg.model.runtimes.interface import Runtime
from speckseg.model.runtimes.onnx_runtime import OnnxRuntime
from speckseg.model.runtimes.selection import open_runtime
from speckseg.model.training_range import in_training_unit
from speckseg.preprocessing.prepared_image import PreparedImage

type Source = str | os.PathLike[str] | Mapping[str, str | os.PathLike[str]] | Case | Image | Array
_MAX_WARNED_CASES = 5
_MANY_FRAMES = 50  # Fewer end sooner with all cores on each.


class Model:
    def __init__(self, card: ModelCard, runtime: Runtime, device: str = "cpu") -> None:
        self.card = card
        self._runtime = runtime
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
        if isinstance(source, Image | np.ndarray):
            image = without_alpha(source if isinstance(source, Image) else Image(source))
            return self._predict_image(keep_layers(image, self.card.layers), ())
        case = replace(pick_channels(self._case(source), self.card.channels), layers=self.card.layers)
        image = read_case_image(case)
        try:
            return self._predict_image(image, tuple(case.images.values()))
        except InputError as error:
            raise InputError(f"{case.first_image}: {error}") from None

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
        is_many_frames = self.card.plan.preprocessing.view == "frames" and count >= _MANY_FRAMES
        if is_many_frames and isinstance(self._runtime, OnnxRuntime):
            shared._runtime = self._runtime.for_overlapping_calls()
        return shared

    def stream(self, sources: Iterable[Source]) -> Iterator[Result]:
        """One result for each source, as it arrives."""
        return map(self.predict, sources)

    def _case(self, source: str | os.PathLike[str] | Mapping[str, str | os.PathLike[str]] | Case) -> Case:
        if isinstance(source, Case):
            return source
        if isinstance(source, Mapping):
            return Case("input", {name: Path(path) for name, path in source.items()})
        cases = find_inputs([Path(source)], self.card.channels, self.card.plan.preprocessing.image_dims)
        if len(cases) != 1:
            raise InputError(f"{source}: it holds {len(cases)} cases. Use speckseg.predict(model, inputs, output).")
        return cases[0]

    def _predict_image(self, image: Image, sources: tuple[Path, ...]) -> Result:
        plan = self.card.plan
        with self._turn:
            prepared = PreparedImage(in_training_unit(image, self.card.training_range), plan.preprocessing)
            slices = predict_slices(prepared.voxels(), plan.preprocessing, self._runtime)
            if plan.detection.uses_test_time_augmentation:
                slices = (None if one is None else second_look(one, prepared, plan, self._runtime) for one in slices)
            maps = ProbabilityMaps.gather(slices, image.grid.shape, prepared.grid)
        result = Result(image, maps, self.card, sources)
        if result.warnings and self._warned_cases < _MAX_WARNED_CASES:
            self._warned_cases += 1
            log.warning("%s: %s", sources[0] if sources else "The image", " ".join(result.warnings))
        return result


def load(
    folder: str | os.PathLike[str], device: str = "auto", network: str | None = None, precision: str = "auto"
) -> Model:
    """Open a model folder. On the CPU this needs neither torch nor a download.

    Args:
        folder: What `train` wrote.
        device: "auto", "cpu", "cuda" or "cuda:N".
        network: Runs the weights in this network, in torch. Only this imports a custom one: a folder never does.
        precision: "auto" for the fastest that the model bears, or "float32".

    Raises:
        InputError: If the folder is no model's, is damaged or is of a newer format, or the device is absent.
    """
    folder = Path(folder)
    device = resolve_device(device)
    card = read_card(folder)
    return Model(card, open_runtime(folder, card, device, network, precision), device)
