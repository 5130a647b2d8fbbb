"""One update of the weights."""

import functools
from contextlib import nullcontext

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from speckseg.config.plan import Plan
from speckseg.core import distributed
from speckseg.core.arrays import Array
from speckseg.model.runtimes.torch_runtime import TorchRuntime
from speckseg.training.initialisation.freezing import freeze_first_layers
from speckseg.training.losses.lesion_dice import lesion_dice
from speckseg.training.losses.segmentation import total_loss
from speckseg.training.optimisers.learning_rate import rate_factor
from speckseg.training.optimisers.registry import make_optimiser
from speckseg.training.samplers.batches import Batch

_SIDE_STEP_PX = 32
_GROWING_SHARE = 0.8


class Learner:
    def __init__(self, runtime: TorchRuntime, plan: Plan, seed: int) -> None:
        self.runtime = runtime
        self.network = runtime.network
        freeze_first_layers(self.network, plan.training.frozen_stride)
        self.optimiser = make_optimiser(self.network, plan.training, runtime.bfloat16)
        self._config = plan.training
        self._seed = seed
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

    def _seed_dropout(self, step: int) -> None:
        seed = int(np.random.SeedSequence([self._seed, step, distributed.rank()]).generate_state(1)[0])
        generator = torch.cuda if self.runtime.device.type == "cuda" else torch.default_generator
        generator.manual_seed(seed)

    def _update(self, batch: Batch, scale: float) -> torch.Tensor:
        config = self._config
        scaled = functools.partial(_scaled, scale=scale, device=self.runtime.device)
        self.optimiser.zero_grad()
        targets = scaled(batch.targets)
        weights = None if batch.weights is None else scaled(batch.weights)
        outputs = self.runtime.forward(scaled(batch.images), self._shared)
        pool = config.dice_over == "batch"
        loss = total_loss(config.loss, outputs, targets, weights, pool, config.output_weights, config.entropy_weight)
        if batch.regions is not None:
            loss = loss + config.lesion_dice_weight * lesion_dice(outputs[0], targets, weights, scaled(batch.regions))
        loss.backward()
        if config.clip_value:
            torch.nn.utils.clip_grad_value_(self.network.parameters(), config.clip_value)
        self.optimiser.step()
        return torch.stack([loss.detach(), outputs[0].detach().amax()])


def size_factor(share_done: float, first_scale: float) -> float:
    """Progressive resizing: the share of the patch's side at which the network trains now."""
    return min(1, first_scale + (1 - first_scale) * share_done / _GROWING_SHARE)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def _scaled(array: Array, scale: float, device: torch.device) -> torch.Tensor:
    maps = torch.from_numpy(array).to(device, non_blocking=True)
    if scale == 1:
        return maps
    sides = [_SIDE_STEP_PX * max(1, round(side * scale / _SIDE_STEP_PX)) for side in maps.shape[2:]]
    if not maps.is_floating_point():
        return torch.nn.functional.interpolate(maps, sides, mode="nearest-exact")
    return torch.nn.functional.interpolate(maps, sides, mode="bilinear", align_corners=True)
