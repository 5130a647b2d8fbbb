"""How good the drafts were, case after case, before a person corrected them."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from speckseg.labelling.versions import DraftScore, Head

RECENT_CASES = 10


@dataclass(frozen=True)
class CurvePoint:
    case: int
    score: DraftScore
    recent: DraftScore
    """Of this case and those just before it: the mean Dice, and the sums of the counts."""


def learning_curve(heads: Iterable[Head]) -> list[CurvePoint]:
    """In the order of approval. Only drafts of images that their model had never seen are scored."""
    scored = [(head.version.scored_at, case, head.version.score) for case, head in enumerate(heads)]
    in_order = [(case, score) for _, case, score in sorted(scored, key=lambda row: row[:2]) if score]
    scores = [score for _, score in in_order]
    return [
        CurvePoint(case, score, _pooled(scores[max(0, count - RECENT_CASES) : count]))
        for count, (case, score) in enumerate(in_order, 1)
    ]


def _pooled(scores: list[DraftScore]) -> DraftScore:
    dice = [score.dice for score in scores if score.dice is not None]
    return DraftScore(
        dice=fmean(dice) if dice else None,
        lesions=sum(score.lesions for score in scores),
        found=sum(score.found for score in scores),
        false_alarms=sum(score.false_alarms for score in scores),
    )
