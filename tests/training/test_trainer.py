from contextlib import contextmanager

import pytest
from training_samples import cached_cases

from speckseg.model.runtimes.torch_runtime import TorchRuntime, build_network
from speckseg.training.learner import Learner
from speckseg.training.samplers.batches import Batches
from speckseg.training.schedule import StepSchedule
from speckseg.training.state import TrainingState
from speckseg.training.trainer import Callback, Trainer


class Diary(Callback):
    def __init__(self, stop_at=None):
        self.entries = []
        self.stop_at = stop_at

    @contextmanager
    def running(self):
        self.entries.append("start")
        try:
            yield
        finally:
            self.entries.append("end")

    def after_step(self, trainer):
        self.entries.append(trainer.state.step)
        if trainer.state.step == self.stop_at:
            trainer.interruption = TimeoutError()


def test_a_callback_can_stop_a_training_that_then_goes_on(pictures):
    plan, cases, classes = cached_cases(pictures, network="samples:dark", batch_size=2)
    learner = Learner(TorchRuntime(build_network(plan, classes, pretrained=False), "cpu", 2), plan, seed=0)
    parts = learner, Batches(cases, plan, classes, seed=0), StepSchedule(4), TrainingState(data_digest="", batch_size=2)
    diary = Diary()
    with pytest.raises(TimeoutError):
        Trainer(*parts, [Diary(stop_at=2), diary]).fit()
    Trainer(*parts, [diary]).fit()
    assert diary.entries == ["start", 1, 2, "end", "start", 3, 4, "end"]
