"""Run a network in torch, on the fastest path that the device has."""

import threading
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from speckseg import networks
from speckseg.config.plan import Plan
from speckseg.core.arrays import Array
from speckseg.core.errors import InputError
from speckseg.model.card import ModelCard
from speckseg.model.folder import damaged
from speckseg.networks.close_up import Promptable
from speckseg.networks.ensemble import Ensemble
from speckseg.networks.threshold_prior import ThresholdPrior

# 2D inputs this small shrink to maps one or two pixels wide, on which oneDNN's bfloat16 weight gradients are wrong.
_TINY_SIDE_PX = 32
_DEVICE_TURN = threading.Lock()  # Of all networks together, since Metal bears one thread at a time.
_TRIAL_TOLERANCE = 0.02  # CUDA convolves with 10-bit fractions.


def gpu_fault(device: str) -> str | None:
    """Why networks cannot run on this GPU. None if they can."""
    if device == "mps":
        if not torch.backends.mps.is_available():
            return "torch sees no Apple GPU"
    elif not torch.backends.cuda.is_built():
        return "this torch was built without CUDA, and pytorch.org has one with it"
    elif int(device.partition(":")[2]) >= torch.cuda.device_count():
        return f"torch sees {torch.cuda.device_count()} GPU(s)"
    try:  # torch lists cards for which it has no kernels, and Apple's lack some in older systems.
        agrees = torch.allclose(_trial_gradient(device), _trial_gradient("cpu"), rtol=_TRIAL_TOLERANCE)
    except RuntimeError as error:
        return f"this torch cannot use it ({str(error).splitlines()[0]})"
    return None if agrees else "it computes other values than the CPU does"


@torch.enable_grad()
def _trial_gradient(device: str) -> Tensor:
    """Through the layers that a GPU is likeliest to lack."""
    weight = torch.linspace(0.1, 1, 32).to(device).view(2, 2, 2, 2, 2).requires_grad_()
    features = nn.functional.conv3d(nn.functional.conv_transpose3d(weight, weight, stride=2), weight)
    features = nn.functional.avg_pool3d(nn.functional.interpolate(features, scale_factor=2, mode="trilinear"), 2)
    total = nn.functional.conv2d(features[:, :, 0], weight[:, :, 0]).sum()
    return torch.autograd.grad(total, weight)[0].cpu()


def on_device(maps: Array | Tensor, device: torch.device) -> Tensor:
    # Only CUDA is done with the host's memory when a copy that does not wait returns.
    return torch.as_tensor(maps).to(device, non_blocking=device.type == "cuda")


def is_out_of_memory(error: BaseException) -> bool:
    says_so = any(words in str(error) for words in ("can't allocate memory", "not enough memory", "out of memory"))
    return says_so or isinstance(error, MemoryError | torch.OutOfMemoryError)


def build_network(plan: Plan, classes: int, pretrained: bool, encoder_weights: Path | None = None) -> nn.Module:
    network = networks.create(
        plan.network.name,
        plan.preprocessing.network_channels,
        classes,
        encoder=plan.network.encoder,
        pretrained=pretrained,
        encoder_weights=encoder_weights,
        dims=plan.preprocessing.network_dims,
        **plan.network.options,
    )
    if plan.close_up.enabled and isinstance(network, Promptable):
        network.add_prompt_decoder()
    if any(plan.network.threshold_prior) and isinstance(network, Promptable):
        network.threshold_prior = ThresholdPrior(plan, classes)
    return network


def load_network(card: ModelCard, weights: Path) -> nn.Module:
    """This imports a custom network, so the card's name for it must be one that the user gave."""
    members = [build_network(card.plan, len(card.labels.classes), pretrained=False) for _ in range(card.members)]
    network = Ensemble(members) if card.members > 1 else members[0]
    try:
        network.load_state_dict(load_file(weights))
    except (OSError, RuntimeError, SafetensorError) as error:
        raise damaged(weights, str(error).splitlines()[0]) from error
    return network.eval()


def has_onednn() -> bool:
    """Without it, as on Apple silicon, a CPU's convolutions are slower channels-last and in bfloat16."""
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and has_onednn() and bool(torch.cpu._is_avx512_bf16_supported())


class TorchRuntime:
    """Holds a network on its device, and calls it channels-last and in bfloat16 where those are faster."""

    def __init__(self, network: nn.Module, device: str, dims: int, batch_size: int = 1, float32: bool = False) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)
        self.bfloat16 = not float32 and has_native_bfloat16(self.device)
        self.batch_size = batch_size
        self._layout = torch.channels_last if dims == 2 else torch.channels_last_3d
        if self.device.type == "mps" or (self.device.type == "cpu" and not has_onednn()):
            self._layout = torch.contiguous_format
        self.network: nn.Module = network.to(self.device, memory_format=self._layout)  # type: ignore[call-overload]

    def forward(self, patches: Array | Tensor, wrapper: nn.Module | None = None, *prompts: Array) -> tuple[Tensor, ...]:
        """The float32 logits, then any side outputs. A `wrapper` of the network is called in its place."""
        inputs, *further = (on_device(maps, self.device).to(memory_format=self._layout) for maps in (patches, *prompts))
        is_tiny = inputs.ndim == 4 and min(inputs.shape[2:]) <= _TINY_SIDE_PX
        unsafe = is_tiny and self.network.training and self.device.type == "cpu"
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16 and not unsafe):
            outputs = (self.network if wrapper is None else wrapper)(inputs, *further)
        return tuple(logits.float().contiguous() for logits in ([outputs] if isinstance(outputs, Tensor) else outputs))

    def __call__(self, patches: Array) -> Array:
        """A batch that does not fit into memory is run in halves."""
        try:
            with _DEVICE_TURN, torch.no_grad():
                return self.forward(patches)[0].cpu().numpy()
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        if len(patches) == 1:
            raise InputError(f"One patch does not fit into the memory of '{self.device}'. Free it, or use another.")
        return np.concatenate([self(half) for half in np.array_split(patches, 2)])
