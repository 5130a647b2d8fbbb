"""The one training loop."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from speckseg.errors import InputError
from speckseg.inference.torch_runtime import TorchRuntime
from speckseg.parallel import ordered_map
from speckseg.planning.plan import Plan
from speckseg.progress import clock_text, progress
from speckseg.training.fast_layers import fast_layers
from speckseg.training.losses import total_loss
from speckseg.training.sampler import Batch, Sampler
from speckseg.training.schedule import Schedule, rate_factor
from speckseg.training.tuning import tuned_process

_CHECK_SHARES = (0.15, 0.35, 0.55, 0.75)
_HISTORY_POINTS = 100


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
    optimiser = _optimiser(network, plan)
    history: list[HistoryPoint] = []
    losses: list[torch.Tensor] = []
    checks, share, recorded_share = list(_CHECK_SHARES), schedule.share_done(0), 0.0
    with tuned_process(), fast_layers(network), progress("Training") as show:
        for step, batch in enumerate(_batches(sampler, runtime.device), 1):
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(share)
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
    targets = torch.from_numpy(batch.targets).to(runtime.device)
    weights = None if batch.weights is None else torch.from_numpy(batch.weights).to(runtime.device)
    loss = total_loss(plan.loss, runtime.forward(batch.images), targets, weights, pool=plan.dice_over == "batch")
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    return loss.detach()


def _optimiser(network: torch.nn.Module, plan: Plan) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        rate = plan.encoder_learning_rate if name.startswith("encoder.backbone.") else plan.learning_rate
        groups.setdefault((rate, plan.weight_decay if parameter.ndim > 1 else 0), []).append(parameter)
    settings = [{"params": found, "peak_lr": rate, "weight_decay": decay} for (rate, decay), found in groups.items()]
    return torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)


def _batches(sampler: Sampler, device: torch.device) -> Iterator[Batch]:
    """A GPU is fed by threads that work ahead. On the CPU they would only take cores from the network."""
    steps = itertools.count()
    return map(sampler.batch, steps) if device.type == "cpu" else ordered_map(sampler.batch, steps)
