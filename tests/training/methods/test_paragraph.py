from dataclasses import replace
from pathlib import Path

import pytest

from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.masks.entries import healthy_mask
from speckseg.model.card import read_card
from speckseg.planning.planner import make_plan
from speckseg.training.job.settings import RunSettings
from speckseg.training.methods.paragraph import Training, methods_paragraph
from speckseg.training.methods.record import Launch, RunRecord

SETTINGS = RunSettings(0, None, 50, 7, "cpu", None, None, ())
LAUNCH = Launch(0, "a CPU", "float32", {"torch": "1"})
RUN = RunRecord(50, 300, 4096, 1234, 0, frozenset({0.5}), (LAUNCH,))


@pytest.fixture(scope="module")
def described(pictures, frame_model):
    audit = audit_dataset(pictures, None, None, [], None)

    def describe(settings=SETTINGS, run=RUN, audit=audit, **overrides):
        plan = make_plan(audit.fingerprint, overrides, 1)
        card = read_card(frame_model).model_copy(update={"plan": plan, "versions": {"torch": "1"}})
        return methods_paragraph(Training(plan, settings, [audit], [run]), card, None)

    describe.audit = audit
    return describe


def test_it_tells_the_data_and_the_run_and_names_no_case(described):
    text = described()
    for fact in ("20 2D images with 3 channels", "16 for training and 4 for validation", "1,234 parameters"):
        assert fact in text
    assert "50 steps" in text
    assert text.endswith("Training took 5 minutes on a CPU in float32. The software was torch 1.")
    assert "secret" not in text


@pytest.mark.parametrize(
    ("settings", "overrides", "said"),
    [
        ({}, {}, "timm's ImageNet weights"),
        ({}, {"pretrained": False}, "without pretraining"),
        ({}, {"network": "unet"}, "without pretraining"),
        ({"encoder_weights": Path("secret.safetensors")}, {}, "given as a file"),
        ({"start_from": Path("secret"), "seen_before": ("a", "b")}, {}, "had been trained on 2 images"),
        ({}, {"network": "samples:two_layers", "network_options": {"width": 4, "file": "secret"}}, "its own code"),
    ],
)
def test_it_tells_where_the_weights_came_from(described, settings, overrides, said):
    text = described(replace(SETTINGS, **settings), **overrides)
    assert said in text
    assert ("ImageNet" in text) == ("ImageNet" in said)
    assert "secret" not in text


def test_a_recipe_is_claimed_only_as_far_as_it_was_followed(described):
    text = described(replace(SETTINGS, steps=None), network="caranet", recipe="paper")
    for fact in (
        "recipe 'caranet'.",
        "No augmentation",
        "was Adam,",
        "(100 epochs)",
        "352 \N{MULTIPLICATION SIGN} 352",
    ):
        assert fact in text
    changed = described(network="caranet", recipe="paper", optimiser="sgd", rotation_degrees=10)
    assert "except for optimiser, rotation_degrees and epochs." in changed
    assert "by random rotation (up to 10°)." in changed


def test_a_resumed_run_tells_each_machine_and_admits_what_it_does_not_know(described):
    later = Launch(20, "a GPU", "bfloat16", {"torch": "2"})
    text = described(run=replace(RUN, launches=(LAUNCH, later), batch_size=2))
    for fact in ("a CPU in float32 and on a GPU in bfloat16", "checkpoint once", "torch 1 then 2", "reduced to 2"):
        assert fact in text
    assert "not recorded" not in text
    assert "not recorded" in described(run=replace(RUN, launches=(later,)))


def test_cases_that_only_count_as_healthy_are_declared(described):
    first, *others = described.audit.cases
    audit = replace(described.audit, cases=[replace(first, mask=healthy_mask(first.first_image)), *others])
    assert "For 1 case, the lack of a mask" in described(audit=audit)


def test_a_split_that_leaks_is_not_called_clean(described):
    audit = replace(described.audit, cases=[replace(case, group="one") for case in described.audit.cases])
    assert "4 validation cases shared a" in described(audit=audit)
