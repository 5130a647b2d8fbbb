import numpy as np
import torch

import speckseg
from speckseg.config.plan import Plan
from speckseg.training.augmentation.scanners import vary_scanner


def test_calibrated_channels_stay_and_a_lesion_in_the_others_varies_but_stays_bright(volumes):
    plan = Plan.model_validate(speckseg.inspect(volumes)["plan"])
    plan = plan.with_settings(channels=2, windows=((), (-5, 5)), scanner_share=1)
    image = np.zeros((2, 3, 24, 24), np.float32)
    image[..., 6:18, 6:18] = 2
    contrasts = []
    for seed in range(30):
        varied = image.copy()
        vary_scanner(torch.from_numpy(varied), plan, np.random.default_rng(seed))
        assert np.array_equal(varied[1], image[1])
        contrasts.append(varied[0][image[0] > 0].mean() - varied[0][image[0] == 0].mean())
    assert 0.4 < min(contrasts) < 1.6
    assert max(contrasts) > 2.4
