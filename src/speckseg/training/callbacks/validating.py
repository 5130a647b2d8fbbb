"""Score a few validation cases now and then. That draws the curve, and tells how long the final validation takes."""

from dataclasses import replace

from speckseg.core import distributed
from speckseg.training.speed.process_settings import releasing_memory
from speckseg.training.trainer import Callback, Trainer
from speckseg.training.validation import Validator

_CHECK_AT_SHARES = (0.15, 0.35, 0.55, 0.75)
_CHECK_BUDGET_SHARE = 0.005
_CHECK_WITHOUT_BUDGET_S = 2.0
_MAX_VALIDATION_BUDGET_SHARE = 0.2


class Validating(Callback):
    def __init__(self, validator: Validator, budget_s: float | None, closing_s: float, share_done: float) -> None:
        """`closing_s` is the time that saving and the report take, and `share_done` where the training starts."""
        self._validator = validator
        self._budget_s = budget_s
        self._closing_s = closing_s
        self._checked_share = share_done

    def after_step(self, trainer: Trainer) -> None:
        state = trainer.state
        has_new_point = state.history and state.history[-1].step == state.step
        is_due = any(self._checked_share < share <= state.share_done < 1 for share in _CHECK_AT_SHARES)
        if not (has_new_point and is_due and distributed.is_leader()):
            return
        self._checked_share = state.share_done
        trainer.learner.network.eval()
        state.history[-1] = replace(state.history[-1], validation_dice=self._check(trainer))
        trainer.learner.network.train()
        case_s = self._validator.case_s
        if self._budget_s and case_s:
            affordable = max(1, _MAX_VALIDATION_BUDGET_SHARE * self._budget_s // case_s)
            state.reserve_s = self._closing_s + min(self._validator.case_count, affordable) * case_s

    def _check(self, trainer: Trainer) -> float | None:
        allowance_s = _CHECK_BUDGET_SHARE * self._budget_s if self._budget_s else _CHECK_WITHOUT_BUDGET_S
        trainer.batches.close_cases()
        try:
            with releasing_memory():
                return self._validator.check(trainer.learner.runtime, allowance_s)
        except OSError:  # A full disk costs a point of the curve, and not the training.
            return None
