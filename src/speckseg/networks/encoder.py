"""Any timm model as a feature pyramid."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from torch import Tensor, nn

from speckseg.core.errors import InputError, unknown_name
from speckseg.networks.blocks import conv_norm_relu, levels_of, resized, spatial_shape

_STEM_WIDTH = 32
_WEIGHTS_FILE = "model.safetensors"
_WAYS_OUT = (
    "Connect to huggingface.co and try again, pass a downloaded model.safetensors with --encoder-weights, "
    "choose another --encoder, or start from random weights with --no-pretrained."
)

# timm warns of the classifier's weights, which an encoder leaves out on purpose.
logging.getLogger("timm.models._builder").addFilter(lambda record: "Unexpected keys" not in str(record.msg))


@dataclass(frozen=True)
class EncoderSource:
    name: str
    in_channels: int
    pretrained: bool
    weights: Path | None = None


class Encoder(nn.Module):
    """One feature map for each of `strides`.

    Where the backbone starts coarser than /2 or /4, as ConvNeXt and transformers do, a small stem makes those levels.
    Any other missing level is the nearest one, resized.
    """

    def __init__(self, source: EncoderSource, strides: Sequence[int]) -> None:
        super().__init__()
        self.strides = tuple(strides)
        self.backbone = timm_model(source, features_only=True)
        native: list[int] = self.backbone.feature_info.reduction()
        widths: list[int] = self.backbone.feature_info.channels()
        finest = min(strides)
        stem_strides = [stride for stride in (2, 4) if finest <= 4 and max(stride, finest) < min(native)]
        self.stem = nn.ModuleList(
            conv_norm_relu(_STEM_WIDTH if stride > 2 else source.in_channels, _STEM_WIDTH, stride=2)
            for stride in stem_strides
        )
        self.input_multiple = native[0] if len(set(native)) == 1 else 1
        if self.input_multiple > 1:  # A plain transformer: its later blocks stand for the coarser levels.
            native = [8, 16, 32]
        widths = [_STEM_WIDTH] * len(stem_strides) + widths
        self.levels = [_nearest_level(stem_strides + native, stride) for stride in strides]
        self.widths = [widths[level] for level in self.levels]

    def forward(self, image: Tensor) -> list[Tensor]:
        sides = spatial_shape(image)
        _, *shallow = levels_of(image, self.stem)
        deep = self.backbone(resized(image, [side + -side % self.input_multiple for side in sides]))
        if getattr(self.backbone, "output_fmt", "") == "NHWC":
            deep = [level.permute(0, 3, 1, 2) for level in deep]
        features = [*shallow, *deep]
        return [
            resized(features[level], [side // stride for side in sides])
            for level, stride in zip(self.levels, self.strides, strict=True)
        ]


def _nearest_level(strides: Sequence[int], wanted: int) -> int:
    """Of equally near ones, the deepest."""
    return min(reversed(range(len(strides))), key=lambda level: abs(strides[level] - wanted))


def timm_model(source: EncoderSource, **options: Any) -> Any:
    """The model, with its weights, built to take any image size."""
    config = _published_config(source.name)
    if timm.models.is_model_in_modules(source.name, ["swin_transformer"]):
        options |= {"strict_img_size": False, "always_partition": True}
    elif config and config.fixed_input_size:
        options["dynamic_img_size"] = True
    weights = None
    if source.pretrained:
        weights = source.weights or published_weights(source.name)
        if weights.suffix != ".safetensors" or not weights.is_file():
            raise InputError(f"{weights}: encoder weights must be an existing .safetensors file.")
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        backbone = timm.create_model(source.name, pretrained=bool(weights), in_chans=source.in_channels, **options)
        if source.weights and weights:
            _require_fit(backbone, weights)
    except (RuntimeError, TypeError, KeyError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The encoder '{source.name}' cannot be built ({cause}). Choose another.") from error
    return backbone


def _published_config(name: str) -> Any:
    # A name with a source, such as hf-hub:..., is no timm name: a model folder must never cause a download.
    if not timm.is_model(name):
        raise unknown_name("encoder", name, timm.list_models())
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        raise unknown_name("encoder", name, timm.list_pretrained()) from None


def _require_fit(backbone: nn.Module, weights: Path) -> None:
    """timm loads a feature extractor leniently, which would turn another network's file into a random start."""
    from safetensors.torch import load_file

    stored = {(tensor.shape, float(tensor.float().flatten()[0])) for tensor in load_file(weights).values()}
    matrices = [tensor for tensor in backbone.state_dict().values() if tensor.ndim > 1]
    # The first convolution and position embeddings are adapted on loading.
    if sum((tensor.shape, float(tensor.flatten()[0])) not in stored for tensor in matrices) > 2:
        raise InputError(f"{weights}: these are not the weights of this encoder. Name theirs with --encoder.")


def published_weights(name: str) -> Path:
    """They are downloaded once."""
    config = _published_config(name)
    repository = config.hf_hub_id if config else None
    if not repository:
        raise InputError(f"The encoder '{name}' has no published weights. {_WAYS_OUT}")
    if isinstance(cached := try_to_load_from_cache(repository, _WEIGHTS_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, _WEIGHTS_FILE))
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise InputError(
            f"The weights of '{name}' could not be downloaded ({type(error).__name__}). {_WAYS_OUT}"
        ) from error
