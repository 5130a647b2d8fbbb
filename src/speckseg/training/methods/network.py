"""The sentences on the network and the weights that it started from."""

import json
import re
from collections.abc import Iterator

from speckseg.config.network import NetworkConfig
from speckseg.config.plan import Plan
from speckseg.networks.registry import network_spec
from speckseg.report.wording import counted
from speckseg.training.job.settings import RunSettings
from speckseg.training.methods.phrases import sides
from speckseg.training.methods.record import RunRecord

_IMAGENET_TAG = re.compile(r"[._]in\d+k")


def network_sentences(plan: Plan, settings: RunSettings, run: RunRecord) -> Iterator[str]:
    config = plan.network
    dims = plan.preprocessing.network_dims
    kind = f"a custom {dims}D network, {config.name}" if config.is_custom else f"the {dims}D network {config.name}"
    encoder = f" with the encoder {config.encoder}" if config.encoder else ""
    details = ", ".join([f"{run.parameters:,} parameters", *_options(config, dims)])
    yield f"The model was {kind}{encoder} ({details}), which saw {_input(plan)}."
    yield _first_weights(config, settings)
    if run.frozen_parameters:
        yield f"Of its parameters, {run.frozen_parameters:,} were frozen."
    if any(config.threshold_prior):
        yield "A learnable intensity threshold was added to its output."
    if plan.close_up.enabled:
        yield (
            "A second decoder was trained with it to outline and judge single candidates, in close-ups of "
            f"{sides(plan.close_up_sides)} {'voxels' if dims == 3 else 'pixels'}."
        )


def _options(config: NetworkConfig, dims: int) -> list[str]:
    """Those that differ from the network's own. A custom network's texts are left out, as they may be paths."""
    spec = network_spec(config.name)
    return [
        f"{name} = {json.dumps(value)}"
        for name, value in config.options.items()
        if value != spec.options.get(name)
        and not (dims == 3 and name in spec.ignored_in_3d)
        and not (config.is_custom and isinstance(value, str))
    ]


def _input(plan: Plan) -> str:
    config = plan.preprocessing
    size = sides(config.network_sides)
    return {
        "frames": "whole images",
        "slices": "whole slices",
        "tiles": f"tiles of {size} pixels",
        "slabs": f"tiles of {size} pixels, with {counted(len(config.slab_offsets), 'slice')} as channels",
        "patches": f"patches of {size} voxels",
    }[config.view]


def _first_weights(config: NetworkConfig, settings: RunSettings) -> str:
    if settings.start_from:
        images = counted(len(settings.seen_before), "image")
        return f"It was fine-tuned from an earlier speckseg model, which had been trained on {images}."
    if config.is_custom:
        return "It started from the weights that its own code sets."
    if not (config.encoder and config.pretrained):
        return "It was trained from random weights, without pretraining."
    if settings.encoder_weights:
        return (
            "The encoder started from pretrained weights that were given as a file, and the rest from random weights."
        )
    source = "ImageNet" if _IMAGENET_TAG.search(config.encoder) else "pretrained"
    return f"The encoder started from timm's {source} weights, and the rest from random weights."
