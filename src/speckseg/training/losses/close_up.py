"""The loss of the prompt decoder."""

from torch import Tensor
from torch.nn import functional

from speckseg.training.losses.terms import cross_entropy, mean_over_voxels, weighted_sums


def close_up_loss(answers: Tensor, outlines: Tensor, weights: Tensor, is_lesion: Tensor, is_judged: Tensor) -> Tensor:
    """The mean over the close-ups. Only true lesions teach the outline, so it does not hedge on doubtful ones.

    Args:
        answers: (close-ups, 2, *space), the logits of the outline and of the verdict.
        outlines: (close-ups, 1, *space), the prompted lesion.
        weights: Likewise, 0 on ignored voxels.
        is_lesion: (close-ups,), 1 where the prompts mean a true lesion.
        is_judged: Likewise, 1 where the verdict is to be learnt.
    """
    logits = answers[:, :1]
    probabilities = logits.sigmoid()
    overlap = weighted_sums(probabilities * outlines, weights)
    dice = (2 * overlap + 1) / (weighted_sums(probabilities + outlines, weights) + 1)
    lesion_weights = weights * is_lesion.reshape(-1, *[1] * (weights.ndim - 1))
    entropy = mean_over_voxels(cross_entropy(logits, outlines), lesion_weights)
    is_shown = (weighted_sums(outlines, None) > 0)[:, 0]  # A slice beyond the lesion's end has no Dice.
    verdicts = answers[:, 1].flatten(1)[:, 0]
    misjudged = functional.binary_cross_entropy_with_logits(verdicts, is_lesion, is_judged, reduction="none")
    return (is_shown * (1 - dice[:, 0]) + is_lesion * entropy + misjudged / 2).mean()
