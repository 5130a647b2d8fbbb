import numpy as np
import pytest
import torch
from torch.nn import functional

from speckseg.training.losses.segmentation import edge_weights, total_loss


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("loss", ["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"])
def test_ignored_voxels_and_samples_do_not_dilute_a_loss(loss, pool):
    """One labelled patch scores the same alone as within a batch of which nineteen twentieths are ignored."""
    logits = torch.randn(2, 2, 64, 640, generator=torch.Generator().manual_seed(0))
    targets, weights = torch.zeros(2, 2, 64, 640), torch.zeros(2, 1, 64, 640)
    targets[0, 0, 20:30, 20:30] = weights[0, :, :, :64] = 1
    patch = np.s_[:1, :, :, :64]
    alone = total_loss(loss, [logits[patch]] * 3, targets[patch], None, pool)
    assert total_loss(loss, [logits] * 3, targets, weights, pool).item() == pytest.approx(alone.item(), rel=1e-4)


def test_the_entropy_weight_scales_the_cross_entropy_alone():
    logits, targets = torch.linspace(-3, 3, 32).view(2, 1, 4, 4), torch.eye(4).expand(2, 1, 4, 4)
    plain, heavy = (total_loss("dice-ce", [logits], targets, None, True, (), weight) for weight in (1, 11))
    assert heavy - plain == pytest.approx(10 * torch.nn.functional.binary_cross_entropy_with_logits(logits, targets))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_losses_follow_the_papers_formulas():
    logits, targets = torch.randn(2, 1, 40, 50), torch.zeros(2, 1, 40, 50)
    targets[:, :, 5:20, 10:22] = 1
    p, weights = logits.sigmoid(), 1 + 5 * (functional.avg_pool2d(targets, 31, 1, 15) - targets).abs()
    assert torch.allclose(edge_weights(targets), weights, atol=1e-5)

    def total(values):
        return values.sum((1, 2, 3))

    entropy = total(weights * functional.binary_cross_entropy(p, targets, reduction="none")) / total(weights)
    iou = (total(weights * p * targets) + 1) / (total(weights * (p + targets - p * targets)) + 1)
    assert total_loss("structure", [logits] * 4, targets, None, False).item() == pytest.approx(
        4 * (entropy + 1 - iou).mean().item(), rel=1e-5
    )
    plain = functional.binary_cross_entropy(p, targets) + 1 - iou.mean()
    weighted = total_loss("structure-plain-ce", [logits] * 3, targets, None, False, (0.6, 0.2))
    assert weighted.item() == pytest.approx(1.8 * plain.item(), rel=1e-5)
    soft_dice = 2 * total(p * targets) / total(p**2 + targets**2)
    assert total_loss("soft-dice", [logits], targets, None, False).item() == pytest.approx(
        1 - soft_dice.mean().item(), rel=1e-5
    )


@pytest.mark.parametrize("name", ["dice-ce", "soft-dice", "structure", "structure-plain-ce", "area-boundary"])
def test_ignored_voxels_get_no_gradient(name):
    logits, weights = torch.randn(2, 2, 8, 8, requires_grad=True), torch.ones(2, 1, 8, 8)
    weights[..., :4] = 0
    total_loss(name, [logits, 2 * logits, -logits], torch.rand(2, 2, 8, 8) / 2, weights, True).backward()
    assert not logits.grad[..., :4].any()
    assert logits.grad[..., 4:].all()


def test_edge_weights_in_3d_use_a_cube():
    targets = torch.zeros(1, 2, 14, 17, 20)
    targets[0, 0, 2:12, 3:14, 5:17] = targets[0, 1, 12:, :2, :3] = 1
    weights = edge_weights(targets)
    contrast = (functional.avg_pool3d(targets, 9, 1, 4) - targets).abs()
    assert torch.allclose(weights, 1 + 5 * contrast.amax(1, keepdim=True), atol=1e-5)
    assert weights[0, 0, 7, 8, 10] == 1
    assert weights[0, 0, 2, 8, 10] > 3
