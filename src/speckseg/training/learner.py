"""One update of the weights."""

from contextlib import nullcontext

import numpy as np
import torch
from torch.nn.parallel import DistributedDataParallel

from speckseg import ranks
from speckseg.catalogue import is_own_network
from speckseg.image import Array
from speckseg.inference.torch_runtime import TorchRuntime
from speckseg.planning.plan import Plan
from speckseg.training.freezing import freeze_first_layers
from speckseg.training.losses import lesion_dice, total_loss
from speckseg.training.optimiser import make_optimiser
from speckseg.training.sampler import Batch
from speckseg.training.schedule import rate_factor, size_factor

_SIDE_STEP_PX = 32


class Learner:
    def __init__(self, runtime: TorchRuntime, plan: Plan, seed: int) -> None:
        self.runtime, self.network, self._plan, self._seed = runtime, runtime.network, plan, seed
        freeze_first_layers(self.network, plan.frozen_stride)
        self.optimiser, self._shared = make_optimiser(self.network, plan, runtime.bfloat16), self.network
        if ranks.count() > 1:
            with ranks.together():
                self._shared = DistributedDataParallel(
                    self.network, find_unused_parameters=is_own_network(plan.network)
                )

    def learn(self, batch: Batch, step: int, share_done: float) -> torch.Tensor:
        """The loss and the highest logit. They stay on the device, so that a GPU need not wait."""
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor(share_done, self._plan)
        grown = size_factor(share_done, self._plan)
        seed = int(np.random.SeedSequence([self._seed, step, ranks.rank()]).generate_state(1)[0])
        (torch.cuda if self.runtime.device.type == "cuda" else torch.default_generator).manual_seed(seed)
        with ranks.together() if ranks.count() > 1 else nullcontext():
            return torch.stack([self._update(batch, scale * grown) for scale in self._plan.scales]).mean(0)

    def _update(self, batch: Batch, scale: float) -> torch.Tensor:
        plan, device = self._plan, self.runtime.device
        self.optimiser.zero_grad()
        images, targets = _scaled(batch.images, scale, device), _scaled(batch.targets, scale, device)
        weights = None if batch.weights is None else _scaled(batch.weights, scale, device)
        outputs = self.runtime.forward(images, self._shared)
        pool = plan.dice_over == "batch"
        loss = total_loss(plan.loss, outputs, targets, weights, pool, plan.output_weights, plan.entropy_weight)
        if batch.regions is not None:
            regions = _scaled(batch.regions, scale, device)
            loss = loss + plan.lesion_dice_weight * lesion_dice(outputs[0], targets, weights, regions)
        loss.backward()
        if plan.clip_value:
            torch.nn.utils.clip_grad_value_(self.network.parameters(), plan.clip_value)
        self.optimiser.step()
        return torch.stack([loss.detach(), outputs[0].detach().amax()])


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
