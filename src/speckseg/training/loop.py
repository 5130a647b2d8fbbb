"""The one training loop."""

import itertools
import math
import time
from collections.abc import Callable, Iterator

import torch

from speckseg import ranks
from speckseg.errors import InputError
from speckseg.parallel import ordered_map
from speckseg.progress import clock_text, log, progress
from speckseg.training.checkpoints import Checkpoints, HistoryPoint, Standing
from speckseg.training.fast_layers import fast_layers
from speckseg.training.learner import Learner, is_out_of_memory
from speckseg.training.sampler import Batch, Sampler
from speckseg.training.schedule import Schedule
from speckseg.training.signals import deferred_signals, stop_as
from speckseg.training.tuning import tuned_process

_CHECK_SHARES = (0.15, 0.35, 0.55, 0.75)
_HISTORY_POINTS = 100
_SUSPICIOUS_DARK_STEPS = 200


def fit(
    learner: Learner,
    sampler: Sampler,
    schedule: Schedule,
    check: Callable[[], float | None],
    standing: Standing,
    checkpoints: Checkpoints,
) -> None:
    """Train on from `standing`, which is kept up to date. `check` scores a few whole validation cases."""
    recorder, steps = _Recorder(learner.network, standing, check), _steps(learner, sampler, standing)
    learner.network.train()
    with tuned_process(), fast_layers(learner.network), deferred_signals() as signals, progress("Training") as show:
        schedule.share_done(standing.step)
        while standing.share_done < 1:
            recorder.outcomes.append(next(steps))
            standing.step += 1
            # The leader's clock decides, so that all stop at one step.
            own = (schedule.share_done(standing.step), checkpoints.is_due()) if ranks.is_leader() else (0, False)
            standing.share_done, is_due, signal_number = ranks.highest(*own, max(signals, default=0))
            is_last = standing.share_done >= 1
            # The last step is kept too, unless the run is so short that repeating it costs less.
            is_due = is_due or signal_number or (is_last and checkpoints.path.exists())
            recorder.record(forced=bool(is_due or is_last))
            standing.left_s, standing.reserve_s = schedule.seconds_left(standing.step), schedule.reserve_s
            if is_due and ranks.is_leader():
                recorder.require_finite_weights()
                checkpoints.save(learner.network, learner.optimiser, standing)
            if signal_number:
                ranks.highest(0)  # torchrun kills the leader as soon as another process ends.
                log.warning("Stopped after step %d. The same command with --resume continues.", standing.step)
                raise stop_as(int(signal_number))
            last_loss = f"loss {standing.history[-1].loss:.3f}, " if standing.history else ""
            show(standing.share_done, f"step {standing.step}, {last_loss}{clock_text(standing.left_s)} left")
    if signals:
        raise stop_as(signals[0])
    recorder.require_finite_weights()
    learner.network.eval()


def _steps(learner: Learner, sampler: Sampler, standing: Standing) -> Iterator[torch.Tensor]:
    """Each step's outcome. A batch that does not fit into memory is halved."""
    while True:
        try:
            for batch in _batches(sampler, standing, learner.runtime.device):
                yield learner.learn(batch, standing.step, standing.share_done)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            if standing.batch_size <= 2 or ranks.count() > 1:  # The others are already waiting for its gradients.
                raise InputError(
                    f"A batch of {standing.batch_size} does not fit into memory. Give a smaller patch or batch_size in "
                    "a --config file."
                ) from error
        standing.batch_size = max(2, standing.batch_size // 2)
        log.warning("The memory ran out, so batches now hold %d patches.", standing.batch_size)


def _batches(sampler: Sampler, standing: Standing, device: torch.device) -> Iterator[Batch]:
    """A GPU is fed by threads that work ahead. On the CPU they would only take cores from the network."""
    sampler.batch_size, steps = standing.batch_size, itertools.count(standing.step)
    return map(sampler.batch, steps) if device.type == "cpu" else ordered_map(sampler.batch, steps)


class _Recorder:
    """Adds to the history, and speaks up when training goes wrong."""

    def __init__(self, network: torch.nn.Module, standing: Standing, check: Callable[[], float | None]) -> None:
        self.outcomes: list[torch.Tensor] = []
        self._network, self._standing, self._check = network, standing, check
        self._started_at = time.monotonic() - (standing.history[-1].seconds if standing.history else 0)
        self._recorded_share, self._dark_steps = standing.share_done, 0.0

    def record(self, forced: bool) -> None:
        standing, dice = self._standing, None
        if not forced and standing.share_done - self._recorded_share < 1 / _HISTORY_POINTS:
            return
        losses, highest_logits = torch.stack(self.outcomes).T
        if not math.isfinite(loss := float(losses.mean())):
            raise self._diverged()
        self._note_darkness(float(highest_logits.max()) < 0)
        if ranks.is_leader() and any(self._recorded_share < at <= standing.share_done < 1 for at in _CHECK_SHARES):
            self._network.eval()
            dice = self._check()
            self._network.train()
        standing.history.append(HistoryPoint(standing.step, time.monotonic() - self._started_at, loss, dice))
        self.outcomes, self._recorded_share = [], standing.share_done

    def require_finite_weights(self) -> None:
        if not torch.stack([tensor.float().sum() for tensor in self._network.state_dict().values()]).isfinite().all():
            raise self._diverged()

    def _note_darkness(self, is_dark: bool) -> None:
        self._dark_steps = self._dark_steps + len(self.outcomes) if is_dark else min(0, self._dark_steps)
        if self._dark_steps >= _SUSPICIOUS_DARK_STEPS:
            log.warning(
                "For %d steps the model has marked nothing, even in its training patches. Check with 'speckseg inspect "
                "DATA -o DIR' that the masks sit on the lesions, or try a finer spacing or another learning_rate.",
                self._dark_steps,
            )
            self._dark_steps = -math.inf  # Once is enough.

    def _diverged(self) -> InputError:
        return InputError(
            f"Training diverged by step {self._standing.step}: the loss or a weight is no number. Lower learning_rate "
            "and encoder_learning_rate in a --config file, and start again with --overwrite."
        )
