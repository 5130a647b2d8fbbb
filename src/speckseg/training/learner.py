"""One update of the weights."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.model.runtimes.torch_runtime import TorchRuntime, on_device
from speckseg.training.initialisation.freezing import freeze_first_layers
from speckseg.training.losses.close_up import close_up_loss
from speckseg.training.losses.lesion_dice import lesion_dice
from speckseg.training.losses.segmentation import total_loss
from speckseg.training.losses.terms import class_probabilities
from speckseg.training.optimisers.learning_rate import rate_factor
from speckseg.training.optimisers.registry import make_optimiser
from speckseg.training.samplers.batches import Batch, Prompted

_SIDE_STEP_PX = 32
_GROWING_SHARE = 0.8
_CLOSE_UP_WEIGHT = 0.5
# The gradient of a few close-ups is too noisy for the shared layers. The prompt decoder's optimiser ignores its scale.
_FEW_CLOSE_UPS = 2
_FEW_CLOSE_UPS_WEIGHT = 0.01
_SHARED_PROMPT_WEIGHT = 0.1


class Learner:
    def __init__(self, runtime: TorchRuntime, plan: Plan, seed: int) -> None:
        self.runtime = runtime
        self.network = runtime.network
        freeze_first_layers(self.network, plan.training.frozen_stride)
        self.optimiser = make_optimiser(self.network, plan.training, runtime.bfloat16)
        self._config = plan.training
        self._seed = seed
        self._logits = torch.empty(0)
        self._shared = self.network
        if distributed.process_count() > 1:
            with distributed.together():
                self._shared = DistributedDataParallel(self.network, find_unused_parameters=plan.network.is_custom)

    def learn(self, batch: Batch, step: int, share_done: float) -> torch.Tensor:
        """The loss and the highest logit. They stay on the device, so that a GPU need not wait."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor(share_done, self._config)
        self._seed_dropout(step)
        grown = size_factor(share_done, self._config.first_scale)
        with distributed.together() if distributed.process_count() > 1 else nullcontext():
            return torch.stack([self._update(batch, scale * grown) for scale in self._config.scales]).mean(0)

    def foreground(self, batch: Batch) -> Array:
        """(batch, *space): the probability of any lesion that the network gave as it learnt this, the latest batch."""
        foreground = class_probabilities(self._logits).sum(1, keepdim=True)
        return torch.nn.functional.interpolate(foreground, batch.targets.shape[2:])[:, 0].cpu().numpy()

    def _seed_dropout(self, step: int) -> None:
        seed = int(np.random.SeedSequence([self._seed, step, distributed.rank()]).generate_state(1)[0])
        device = self.runtime.device
        generator = torch.default_generator if device.type == "cpu" else torch.get_device_module(device)
        generator.manual_seed(seed)

    def _update(self, batch: Batch, scale: float) -> torch.Tensor:
        self.optimiser.zero_grad()
        # Within an outer block, both passes share the weights' bfloat16 copies.
        with torch.autocast(self.runtime.device.type, enabled=False):
            loss, self._logits = self._loss(self._shared, batch, scale, pool=self._config.dice_over == "batch")
            total = loss + self._close_up_loss(batch.close_ups) if batch.close_ups else loss
        total.backward()
        if self._config.clip_value:
            torch.nn.utils.clip_grad_value_(self.network.parameters(), self._config.clip_value)
        self.optimiser.step()
        return torch.stack([loss.detach(), self._logits.amax()])

    def _close_up_loss(self, close_ups: Batch) -> torch.Tensor:
        """Of those that run apart from the first pass."""
        weight = _CLOSE_UP_WEIGHT if len(close_ups.images) > _FEW_CLOSE_UPS else _FEW_CLOSE_UPS_WEIGHT
        with _fixed_statistics(self.network):
            return weight * self._loss(self.network, close_ups, scale=1, pool=True)[0]

    def _loss(
        self, network: torch.nn.Module, batch: Batch, scale: float, pool: bool
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """With the detached logits."""
        config = self._config
        scaled = functools.partial(_scaled, scale=scale, device=self.runtime.device)
        targets = scaled(batch.targets)
        weights = None if batch.weights is None else scaled(batch.weights)
        prompts = [batch.prompted.prompts] if batch.prompted else []
        outputs = list(self.runtime.forward(scaled(batch.images), network, *prompts))
        answers = outputs.pop() if batch.prompted else None
        loss = total_loss(config.loss, outputs, targets, weights, pool, config.output_weights, config.entropy_weight)
        if batch.regions is not None:
            loss = loss + config.lesion_dice_weight * lesion_dice(outputs[0], targets, weights, scaled(batch.regions))
        if batch.prompted and answers is not None:
            weight = _SHARED_PROMPT_WEIGHT if batch.placements else 1
            loss = loss + weight * self._prompted_loss(answers, batch.prompted, weights)
        return loss, outputs[0].detach()

    def _prompted_loss(self, answers: torch.Tensor, prompted: Prompted, weights: torch.Tensor | None) -> torch.Tensor:
        outlines, is_lesion, is_judged = (
            _scaled(array, 1, self.runtime.device)
            for array in (prompted.outlines, prompted.is_lesion, prompted.is_judged)
        )
        weights = torch.ones_like(outlines) if weights is None else weights[-len(outlines) :]
        return close_up_loss(answers, outlines, weights, is_lesion, is_judged)


@contextmanager
def _fixed_statistics(network: torch.nn.Module) -> Iterator[None]:
    """Batch norms use the first pass's running statistics, as they will in prediction, and leave them alone."""
    norms = [layer for layer in network.modules() if hasattr(layer, "running_mean") and layer.training]
    for norm in norms:
        norm.training = False
    try:
        yield
    finally:
        for norm in norms:
            norm.training = True


def size_factor(share_done: float, first_scale: float) -> float:
    """Progressive resizing: the share of the patch's side at which the network trains now."""
    return min(1, first_scale + (1 - first_scale) * share_done / _GROWING_SHARE)


def _scaled(array: Array | torch.Tensor, scale: float, device: torch.device) -> torch.Tensor:
    maps = on_device(array, device)
    if scale == 1:
        return maps
    sides = [_SIDE_STEP_PX * max(1, round(side * scale / _SIDE_STEP_PX)) for side in maps.shape[2:]]
    if not maps.is_floating_point():
        return torch.nn.functional.interpolate(maps, sides, mode="nearest-exact")
    return torch.nn.functional.interpolate(maps, sides, mode="bilinear", align_corners=True)
