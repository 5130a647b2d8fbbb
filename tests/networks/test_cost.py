"""The counts that tie each network to its paper."""

import pytest

from speckseg.networks.cost import network_cost

# Parameters, then an image's side and its multiply-adds in G.
PUBLISHED = {
    "cfanet": (30_245_187, 512, 59.22),
    "caranet": (44_593_560, 352, 21.56),
    "pranet": (30_498_319, 352, 13.00),
    "unet": (17_267_393, 512, 159.95),
    "unet++": (9_163_329, 512, 137.96),
    "attention-unet": (34_878_573, 512, 265.73),
    "smaat-unet": (4_032_205, 512, 38.05),
    "resunet": (13_043_009, 512, 284),
    "resunet++": (4_062_993, None, None),
    "transunet": (105_497_105, 352, 74.6),
    "transunet-light": (67_865_713, 512, 146.9),
    "ds-transunet": (171_441_329, 384, 120.8),
    "ccbanet": (31_575_264, 352, 43.8),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_counts(name):
    parameters, side, giga_multiply_adds = PUBLISHED[name]
    counted = network_cost(name, 3, 1, side or 64)
    assert counted[0] == pytest.approx(parameters, rel=1e-4)
    assert not side or counted[1] / 1e9 == pytest.approx(
        giga_multiply_adds, rel=3e-4 if name in ("cfanet", "caranet") else 3e-3
    )
