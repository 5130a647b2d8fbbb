"""The one training loop. All that happens between its steps is a callback."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch

from speckseg.core import distributed
from speckseg.core.errors import InputError
from speckseg.core.parallel import ordered_map
from speckseg.core.progress import log
from speckseg.model.runtimes.torch_runtime import is_out_of_memory
from speckseg.training.learner import Learner
from speckseg.training.samplers.batches import Batch, Batches
from speckseg.training.samplers.doubts import find_doubts
from speckseg.training.schedule import Schedule
from speckseg.training.speed.fast_layers import fast_layers
from speckseg.training.speed.process_settings import fast_process_settings
from speckseg.training.state import HistoryPoint, TrainingState

_HISTORY_POINTS = 100
_KEPT_DOUBTS = 256
_STEPS_BETWEEN_DOUBTS = 2  # A GPU must catch up for them.
_SUSPICIOUS_EMPTY_STEPS = 200


class Callback:
    @contextmanager
    def running(self) -> Iterator[None]:
        """Lasts from before the first step until after the last."""
        yield

    def after_step(self, trainer: Trainer) -> None:
        """Called in every process."""


class Trainer:
    def __init__(
        self,
        learner: Learner,
        batches: Batches,
        schedule: Schedule,
        state: TrainingState,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.learner = learner
        self.batches = batches
        self.schedule = schedule
        self.state = state
        self.interruption: BaseException | None = None
        """A callback sets this, in every process alike, to have it raised once the later callbacks have run."""
        self._callbacks = callbacks
        self._unrecorded: list[torch.Tensor] = []
        self._recorded_share = state.share_done
        self._empty_steps = 0.0
        self._started_at = time.monotonic() - (state.history[-1].seconds if state.history else 0)

    def fit(self) -> None:
        """Train on from the state, which is kept up to date.

        Raises:
            InputError: If the training diverges, or a batch does not fit into memory.
        """
        network = self.learner.network.train()
        with ExitStack() as stack:
            stack.enter_context(fast_process_settings())
            stack.enter_context(fast_layers(network))
            for callback in self._callbacks:
                stack.enter_context(callback.running())
            self._loop()
        self.batches.close_cases()
        self.require_finite_weights()
        network.eval()

    def record_history(self) -> None:
        """Add a point for the steps since the last one. A GPU must catch up for this, so it is done seldom."""
        if not self._unrecorded:
            return
        losses, highest_logits = torch.stack(self._unrecorded).T
        loss = float(losses.mean())
        if not math.isfinite(loss):
            raise self._diverged()
        self._warn_of_empty_output(is_empty=float(highest_logits.max()) < 0)
        self.state.history.append(HistoryPoint(self.state.step, time.monotonic() - self._started_at, loss, None))
        self._unrecorded = []
        self._recorded_share = self.state.share_done

    def require_finite_weights(self) -> None:
        sums = [tensor.float().sum() for tensor in self.learner.network.state_dict().values()]
        if not torch.stack(sums).isfinite().all():
            raise self._diverged()

    def _loop(self) -> None:
        state = self.state
        steps = self._steps()
        self.schedule.start(state)
        while state.share_done < 1:
            self._unrecorded.append(next(steps))
            state.step += 1
            # The leader's clock decides, so that all stop at one step.
            share_done = self.schedule.share_done(state) if distributed.is_leader() else 0
            (state.share_done,) = distributed.highest(share_done)
            state.left_s = self.schedule.seconds_left(state)
            if state.share_done >= 1 or state.share_done - self._recorded_share >= 1 / _HISTORY_POINTS:
                self.record_history()
            for callback in self._callbacks:
                callback.after_step(self)
            if self.interruption:
                distributed.barrier()  # torchrun kills the leader as soon as another process ends.
                log.warning("Stopped after step %d. The same command with --resume continues.", state.step)
                raise self.interruption

    def _steps(self) -> Iterator[torch.Tensor]:
        """Each step's loss and highest logit. A batch that does not fit into memory is halved."""
        state = self.state
        while True:
            try:
                for batch in self._coming_batches():
                    outcome = self.learner.learn(batch, state.step, state.share_done)
                    self._collect_doubts(batch)
                    yield outcome
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                # Other processes are already waiting for this batch's gradients.
                if state.batch_size <= 2 or distributed.process_count() > 1:
                    raise InputError(
                        f"A batch of {state.batch_size} does not fit into memory. Give a smaller patch or batch_size "
                        "in a --config file."
                    ) from error
            state.batch_size = max(2, state.batch_size // 2)
            log.warning("The memory ran out, so batches now hold %d patches.", state.batch_size)

    def _collect_doubts(self, batch: Batch) -> None:
        if not batch.placements or self.state.step % _STEPS_BETWEEN_DOUBTS:
            return
        labelled = batch.targets.sum(axis=1)
        if batch.weights is not None:
            labelled += 1 - batch.weights[:, 0]
        found = find_doubts(self.learner.foreground(batch), labelled, batch.placements)
        self.state.doubts = [*found, *self.state.doubts][:_KEPT_DOUBTS]

    def _coming_batches(self) -> Iterator[Batch]:
        """CUDA is fed by threads that work ahead. They would only take cores from a CPU, and Metal bears none."""
        self.batches.batch_size = self.state.batch_size
        mapper = ordered_map if self.learner.runtime.device.type == "cuda" else map
        return mapper(lambda step: self.batches.batch(step, self.state.doubts), itertools.count(self.state.step))

    def _warn_of_empty_output(self, is_empty: bool) -> None:
        self._empty_steps = self._empty_steps + len(self._unrecorded) if is_empty else min(0, self._empty_steps)
        if self._empty_steps >= _SUSPICIOUS_EMPTY_STEPS:
            log.warning(
                "For %d steps the model has marked nothing, even in its training patches. Check with 'speckseg inspect "
                "DATA -o DIR' that the masks sit on the lesions, or try a finer spacing or another learning_rate.",
                self._empty_steps,
            )
            self._empty_steps = -math.inf  # Once is enough.

    def _diverged(self) -> InputError:
        return InputError(
            f"Training diverged by step {self.state.step}: the loss or a weight is no number. Lower learning_rate "
            "and encoder_learning_rate in a --config file, and start again with --overwrite."
        )
