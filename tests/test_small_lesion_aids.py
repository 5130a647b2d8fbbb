import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import TINY, ball, dice, picture, save, write_pictures
from test_training import sampler_for

import speckseg
from speckseg import Image, InputError, networks
from speckseg.inference.card import read_card
from speckseg.inference.operating_point import OperatingPoint
from speckseg.io.files import write_image
from speckseg.planning.audit import audit_dataset
from speckseg.planning.fingerprint import Fingerprint
from speckseg.planning.planner import make_plan
from speckseg.training.cache import _spread_points
from speckseg.training.degrading import degrade_frames
from speckseg.training.lesion_regions import MAX_REGIONS, lesion_regions
from speckseg.training.losses import lesion_dice, total_loss
from speckseg.training.muon import Muon, orthogonalised
from speckseg.training.pasting import paste_lesions
from speckseg.training.schedule import size_factor

SHAPE = (96, 96)
AIDS = ("first_scale", "paste_share", "lesion_dice_weight", "second_look_zoom", "second_look_doubt", "degraded_share")


@given(st.integers(0, 1000))
def test_pasted_lesions_are_small_marked_and_cover_nothing_marked(seed):
    random, covers = np.random.default_rng(seed), np.zeros((6, 2, *SHAPE), np.float32)
    covers[:3, 0], covers[3, 1, :48] = ball(SHAPE, (30, 30), 18), 1
    images = (random.normal(0, 0.05, (6, 3, *SHAPE)) + 2 * covers[:, :1]).astype(np.float32)
    before = covers.copy()
    paste_lesions(images, covers, 1, random)
    assert (covers[before > 0] == 1).all()
    assert not covers[3, 0, :48].any()
    assert all(0 < cover.sum() < 0.25 * before[0, 0].sum() for cover in covers[4:, 0])
    assert dice(images[4:, 0] > 1, covers[4:, 0] > 0.5) > 0.75


def test_nothing_is_pasted_onto_a_blank_surround():
    random, images, covers = np.random.default_rng(0), *np.zeros((2, 2, 2, *SHAPE), np.float32)
    images[0], covers[0, 0] = random.normal(size=SHAPE), ball(SHAPE, (30, 30), 18)
    paste_lesions(images, covers, 1, random)
    assert not images[1].any()
    assert not covers[1].any()


@given(st.integers(0, 1000), st.integers(1, 4))
def test_degrading_blurs_a_lesion_and_leaves_it_in_place(seed, channels):
    disc = ball((64, 96), (20, 60), 12)
    images = np.tile(disc.astype(np.float32), (2, channels, 1, 1))
    images[1] = 0
    degrade_frames(images, 1, np.random.default_rng(seed))
    assert dice(images[0, -1] > np.quantile(images[0, -1], 1 - disc.mean()), disc) > 0.85
    assert (images[0, 0][~disc] > images[0, 0].min() + 0.05).sum() > 20  # The lesion's light has spread.
    assert not images[1].any()


def test_the_coarse_map_has_its_own_loss_and_is_part_of_the_prediction():
    network, image = networks.create(coarse_head=True, **TINY), torch.randn(2, 3, 64, 64)
    fine, coarse = network(image)
    with torch.no_grad():
        network.coarse_head.bias += 2
    assert all(torch.allclose(new, old + 2, atol=1e-4) for new, old in zip(network(image), (fine, coarse), strict=True))


def test_missing_a_small_lesion_costs_as_much_as_missing_a_large_one():
    large, small = ball(SHAPE, (30, 30), 20), ball(SHAPE, (80, 80), 4)
    truth = (large | small).astype(np.float32)[None, None]
    truth[..., 3, 90] = 1  # A fragment, which is no lesion of its own.
    targets, regions = torch.from_numpy(truth), torch.from_numpy(lesion_regions(truth))

    def loss(found, weights=None):
        return float(
            lesion_dice(torch.from_numpy(np.where(found, 20, -20).astype("f4"))[None, None], targets, weights, regions)
        )

    assert loss(large | small) < 0.01
    assert loss(large) == pytest.approx(0.5, abs=0.02) == loss(small)
    assert loss(large, torch.from_numpy(~small)[None, None].float()) < 0.01


def test_regions_stay_within_their_bound():
    crowd = np.tile(np.pad(np.ones((4, 4), np.float32), 2), (12, 12))[None]
    assert np.unique(lesion_regions(crowd)).tolist() == list(range(MAX_REGIONS))


def test_the_entropy_weight_scales_the_cross_entropy_alone():
    logits, targets = torch.linspace(-3, 3, 32).view(2, 1, 4, 4), torch.eye(4).expand(2, 1, 4, 4)
    plain, heavy = (total_loss("dice-ce", [logits], targets, None, True, (), weight) for weight in (1, 11))
    assert heavy - plain == pytest.approx(10 * torch.nn.functional.binary_cross_entropy_with_logits(logits, targets))


def test_every_slice_of_a_lesion_is_drawn_alike():
    cone = np.argwhere([ball((41, 41), (20, 20), radius) for radius in range(1, 17)])
    points = _spread_points(cone, np.random.default_rng(0))
    assert set(np.bincount(points[:, 0])) == {len(points) // 16}
    assert set(map(tuple, points)) <= set(map(tuple, cone))


@given(st.integers(8, 40), st.integers(8, 40))
def test_muon_evens_out_the_singular_values(rows, columns):
    left, _, right = torch.linalg.svd(torch.from_numpy(np.random.default_rng(0).normal(size=(rows, columns))), False)
    evened = orthogonalised(left * torch.linspace(0.1, 5, len(right)) @ right)
    assert ((left.T @ evened @ right.T).diagonal() - 1).abs().max() < 0.35


def test_muon_trains_matrices_and_the_rest():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Conv2d(8, 8, 1), torch.randn(16, 8, 4, 4)
    optimiser = Muon([{"params": layer.parameters(), "lr": 0.03}], (0.9, 0.99), torch.float32)
    for _ in range(200):
        optimiser.zero_grad()
        (loss := (layer(inputs) - inputs - 1).square().mean()).backward()
        optimiser.step()
    assert loss < 0.01


WHOLE_IMAGE = {"normalisation": "mean-std", "crop": False}


class Brightness:
    """A network that marks what is bright, and keeps what it was shown."""

    batch_size = 1

    def __init__(self):
        self.seen = []

    def __call__(self, patches):
        self.seen.append(patches[0, 0] > patches.max() / 2)
        return 20 * (patches[:, :1] / patches.max() - 0.5)


@pytest.mark.parametrize("flip_axes", [(), (2,), (1, 2)])
@pytest.mark.parametrize(("centre", "radius", "passes"), [((20, 170), 8, 2), ((90, 60), 12, 2), ((80, 100), 60, 1)])
def test_small_findings_get_a_closer_look_that_lands_on_them(picture_model, flip_axes, centre, radius, passes):
    card, runtime, disc = read_card(picture_model), Brightness(), ball((160, 200), centre, radius)
    plan = card.plan.model_copy(
        update={"patch": (1, 64, 96), "flip_axes": flip_axes, "second_look_zoom": 1.4} | WHOLE_IMAGE
    )
    model = speckseg.Model(card.model_copy(update={"plan": plan, "operating_points": (OperatingPoint(),)}), runtime)
    assert dice(model.predict(disc * np.uint8(200)).mask > 0, disc) > 0.94
    assert [view.sum() / runtime.seen[0].sum() for view in runtime.seen] == pytest.approx([1, 1.96][:passes], rel=0.15)


@pytest.mark.parametrize(("level", "flip_axes", "passes"), [(255, (1, 2), 1), (155, (1, 2), 2), (155, (), 1)])
def test_a_wide_finding_is_mirrored_only_if_doubtful(picture_model, level, flip_axes, passes):
    card, runtime, disc = read_card(picture_model), Brightness(), ball((128, 192), (50, 60), 40)
    image = np.where(disc, level, 1).astype(np.uint8)
    image[-4:, -4:], image[:2, :2] = 255, 0  # These fix the scale.
    update = {"patch": (1, 64, 96), "flip_axes": flip_axes, "second_look_doubt": 0.1} | WHOLE_IMAGE
    card = card.model_copy(
        update={"plan": card.plan.model_copy(update=update), "operating_points": (OperatingPoint(),)}
    )
    assert dice(speckseg.Model(card, runtime).predict(image).mask > 0, disc) > 0.9
    assert len(runtime.seen) == passes
    assert np.array_equal(np.flip(runtime.seen[-1]), runtime.seen[0]) == (passes == 2)


def test_the_aids_serve_speck_on_frames_and_leave_the_papers_recipes_alone(tmp_path, volumes):
    data = write_pictures(tmp_path, 5, shape=(400, 400), radii=(30, 40))
    own, paper = (speckseg.inspect(data, recipe=recipe)["plan"] for recipe in ("auto", "caranet"))
    assert [own[name] for name in AIDS] == [0.4, 0.5, 1, 1.4, 0.1, 0.45]
    assert [paper[name] for name in AIDS] == [1, 0, 0, 1, 1, 0]
    for name in AIDS:
        with pytest.raises(InputError, match=f"{name}.* need"):
            speckseg.inspect(volumes, config={name: own[name]})


def test_pictures_with_a_left_and_a_right_get_no_pasted_lesions(tmp_path):
    for number in range(6):
        disc = ball(SHAPE, (20 + 10 * number, 20), 10)
        save(tmp_path / f"images/{number}.png", picture(number, SHAPE)[0])
        save(tmp_path / f"masks/{number}.png", disc)
    plan = speckseg.inspect(tmp_path)["plan"]
    assert (plan["paste_share"], plan["flip_axes"]) == (0, [1])


def test_frames_grow_to_their_full_size_before_the_end(picture_model):
    plan = read_card(picture_model).plan.model_copy(update={"first_scale": 0.4})
    assert [size_factor(share, plan) for share in (0, 0.4, 0.8, 1)] == pytest.approx([0.4, 0.7, 1, 1])


def test_sparse_lesions_weigh_up_the_cross_entropy(tmp_path, pictures):
    specks = speckseg.inspect(write_pictures(tmp_path, 5, shape=(600, 700), radii=(2, 3)))["plan"]
    assert (specks["entropy_weight"], speckseg.inspect(pictures)["plan"]["entropy_weight"]) == (50, 1)


def test_one_speckled_case_neither_sets_the_view_nor_takes_over_the_batches(tmp_path):
    shape = (72, 72, 72)
    speckles = sum(ball(shape, (x, y, 36), 2) for x in range(8, 72, 14) for y in range(8, 72, 14))
    for number, mask in enumerate([speckles, *(ball(shape, (36, 36, 30 + shift), 14) for shift in range(3))]):
        write_image(Image((100 * mask + number).astype(np.int16), np.eye(4)), tmp_path / f"{number}.nii")
        write_image(Image(mask.astype(np.uint8), np.eye(4)), tmp_path / f"{number}_seg.nii")
    audit = audit_dataset(tmp_path, None, None, [], None)
    assert make_plan(Fingerprint(list(audit.facts.values())), {}, 1).view == "slabs"
    sampler, cases = sampler_for(tmp_path, lesion_share=1)
    drawn = [case for case, _ in sampler._by_lesions(400, np.random.default_rng(0))]
    assert [sum(one is case for one in drawn) for case in cases] == pytest.approx([100] * 4, abs=30)
