"""Find and outline small lesions in medical images."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from speckseg import networks
    from speckseg.api.compare import compare
    from speckseg.api.evaluate import evaluate
    from speckseg.api.export import export
    from speckseg.api.fetch import fetch
    from speckseg.api.follow import follow
    from speckseg.api.inspect import inspect
    from speckseg.api.measure import measure
    from speckseg.api.network_costs import network_costs
    from speckseg.api.predict import predict
    from speckseg.api.train import train
    from speckseg.app.label import label
    from speckseg.core.errors import InputError
    from speckseg.core.image import Image
    from speckseg.inference.model import Model, load
    from speckseg.inference.result import Result
    from speckseg.io.files import read_image
    from speckseg.io.video import read_video
    from speckseg.studies.benchmark import benchmark

# Each name loads on first use, so that `import speckseg` and `--help` do not wait for torch.
_HOMES = {
    "Image": "core.image",
    "InputError": "core.errors",
    "Model": "inference.model",
    "Result": "inference.result",
    "benchmark": "studies.benchmark",
    "compare": "api.compare",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "fetch": "api.fetch",
    "follow": "api.follow",
    "inspect": "api.inspect",
    "label": "app.label",
    "load": "inference.model",
    "measure": "api.measure",
    "network_costs": "api.network_costs",
    "predict": "api.predict",
    "read_image": "io.files",
    "read_video": "io.video",
    "train": "api.train",
}
__all__ = [
    "Image",
    "InputError",
    "Model",
    "Result",
    "benchmark",
    "compare",
    "evaluate",
    "export",
    "fetch",
    "follow",
    "inspect",
    "label",
    "load",
    "measure",
    "network_costs",
    "networks",
    "predict",
    "read_image",
    "read_video",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "networks":
        return importlib.import_module("speckseg.networks")
    if name in _HOMES:
        return getattr(importlib.import_module(f"speckseg.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'speckseg' has no attribute '{name}'")
