import json

import pytest
from pydantic import ValidationError
from samples import STORED

from speckseg.config.plan import Plan

FLAT = json.loads((STORED / "format-8/model/model.json").read_text())["plan"]


def test_a_plan_is_stored_flat_and_in_its_order():
    assert list(Plan.model_validate(FLAT).model_dump(mode="json").items()) == list(FLAT.items())


def test_flat_keys_reach_their_sections_and_are_checked():
    plan = Plan.model_validate(FLAT).with_settings(network="unet", zoom=(1, 2), batch_size=3)
    assert (plan.network.name, plan.augmentation.zoom, plan.training.batch_size) == ("unet", (1, 2), 3)
    for faulty in ({"batch_size": 1}, {"batchsize": 3}, {"view": "tiles", "slab_offsets": (-1, 0, 1)}):
        with pytest.raises(ValidationError):
            plan.with_settings(**faulty)
