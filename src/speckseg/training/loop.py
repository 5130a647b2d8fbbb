"""The one training loop."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from speckseg.errors import InputError
from speckseg.image import Array
from speckseg.inference.torch_runtime import TorchRuntime
from speckseg.parallel import ordered_map
from speckseg.planning.plan import Plan
from speckseg.progress import clock_text, progress
from speckseg.training.fast_layers import fast_layers
from speckseg.training.losses import total_loss
from speckseg.training.optimiser import make_optimiser
from speckseg.training.sampler import Batch, Sampler
from speckseg.training.schedule import Schedule, rate_factor
from speckseg.training.tuning import tuned_process

_CHECK_SHARES = (0.15, 0.35, 0.55, 0.75)
_HISTORY_POINTS = 100
_SIDE_STEP_PX = 32


@dataclass(frozen=True)
class HistoryPoint:
    step: int
    seconds: float
    loss: float
    validation_dice: float | None


def fit(
    runtime: TorchRuntime, sampler: Sampler, plan: Plan, schedule: Schedule, check: Callable[[], float | None]
) -> list[HistoryPoint]:
    """Train the runtime's network in place. `check` scores a few whole validation cases, and changes no weight."""
    network, started = runtime.network.train(), time.monotonic()
    optimiser = make_optimiser(network, plan)
    history: list[HistoryPoint] = []
    losses: list[torch.Tensor] = []
    checks, share, recorded_share = list(_CHECK_SHARES), schedule.share_done(0), 0.0
    with tuned_process(), fast_layers(network), progress("Training") as show:
        for step, batch in enumerate(_batches(sampler, runtime.device), 1):
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(share, plan)
            losses.append(_step(runtime, optimiser, batch, plan))
            share = schedule.share_done(step)
            last_loss = f"loss {history[-1].loss:.3f}, " if history else ""
            show(share, f"step {step}, {last_loss}{clock_text(schedule.seconds_left(step))} left")
            if share < 1 and share - recorded_share < 1 / _HISTORY_POINTS:
                continue
            loss, dice = float(torch.stack(losses).mean()), None
            if not math.isfinite(loss):
                raise InputError(f"Training diverged by step {step}. Lower learning_rate in a --config file.")
            if checks and checks[0] <= share < 1:
                checks = [later for later in checks if later > share]
                network.eval()
                dice = check()
                network.train()
            history.append(HistoryPoint(step, time.monotonic() - started, loss, dice))
            losses, recorded_share = [], share
            if share >= 1:
                break
    network.eval()
    return history


def _step(runtime: TorchRuntime, optimiser: torch.optim.Optimizer, batch: Batch, plan: Plan) -> torch.Tensor:
    losses = []
    for scale in plan.scales:
        images, targets = _scaled(batch.images, scale, runtime.device), _scaled(batch.targets, scale, runtime.device)
        weights = None if batch.weights is None else _scaled(batch.weights, scale, runtime.device)
        outputs = runtime.forward(images)
        loss = total_loss(plan.loss, outputs, targets, weights, plan.dice_over == "batch", plan.output_weights)
        loss.backward()
        if plan.clip_value:
            torch.nn.utils.clip_grad_value_(runtime.network.parameters(), plan.clip_value)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(loss.detach())
    return torch.stack(losses).mean()


def _scaled(array: Array, scale: float, device: torch.device) -> torch.Tensor:
    maps = torch.from_numpy(array).to(device, non_blocking=True)
    if scale == 1:
        return maps
    sides = [_SIDE_STEP_PX * max(1, round(side * scale / _SIDE_STEP_PX)) for side in maps.shape[2:]]
    return torch.nn.functional.interpolate(maps, sides, mode="bilinear", align_corners=True)


def _batches(sampler: Sampler, device: torch.device) -> Iterator[Batch]:
    """A GPU is fed by threads that work ahead. On the CPU they would only take cores from the network."""
    steps = itertools.count()
    return map(sampler.batch, steps) if device.type == "cpu" else ordered_map(sampler.batch, steps)
