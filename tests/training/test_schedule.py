import numpy as np
import pytest

from speckseg.training import schedule
from speckseg.training.learner import size_factor
from speckseg.training.state import TrainingState


def test_a_timed_schedule_stretches_to_a_new_reserve(monkeypatch):
    timed = schedule.TimedSchedule(deadline=100)
    state = TrainingState(data_digest="", batch_size=2)
    monkeypatch.setattr(schedule.time, "monotonic", lambda: 0)
    timed.start(state)
    shares = [0]
    for second in range(1, 81):
        monkeypatch.setattr(schedule.time, "monotonic", lambda second=second: second)
        state.reserve_s = 20 if second > 30 else 0
        state.share_done = timed.share_done(state)
        shares.append(state.share_done)
    assert shares[30] == pytest.approx(0.3)
    assert shares[79] < shares[80] == 1
    assert 0 < min(np.diff(shares)) <= max(np.diff(shares)) < 0.015


def test_frames_grow_to_their_full_size_before_the_end():
    assert [size_factor(share, 0.4) for share in (0, 0.4, 0.8, 1)] == pytest.approx([0.4, 0.7, 1, 1])
