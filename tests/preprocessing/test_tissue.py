"""Stray values, padding, a wider field of view and noise in the background leave a prediction as it was."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import AFFINE, STORED, ball, dice, picture, save, volume
from scipy import ndimage

import speckseg
from speckseg import Image
from speckseg.model.card import read_card
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.preprocessing.tissue import find_tissue

seeds = st.integers(100, 10**6)
kinds = st.sampled_from(["picture", "volume"])


@pytest.fixture(scope="module")
def models(frame_model, volume_model):
    return {"picture": speckseg.load(frame_model), "volume": speckseg.load(volume_model)}


def scan_of(kind, seed):
    """Tissue with lesions, and the level of that tissue."""
    return (picture(seed)[0].astype(np.float32), 90) if kind == "picture" else (volume(seed)[0].astype(np.float32), 300)


def found(models, kind, array):
    return models[kind].predict(array if kind == "picture" else Image(array, AFFINE)).mask > 0


def widened(kind, array, random, surround):
    """The array within a margin of random widths, and its place there. `surround` fills a shape."""
    space = array.shape[: 2 if kind == "picture" else 3]
    before, after = random.integers(0, 30, (2, len(space)))
    wide = surround((*(before + space + after), *array.shape[len(space) :])).astype(np.float32)
    place = tuple(map(slice, before, before + space, strict=True))
    wide[place] = array
    return wide, place


def assert_same_prediction(models, kind, clean, changed, place=()):
    expected, mask = found(models, kind, clean), found(models, kind, changed)
    on_changed_grid = np.zeros_like(mask)
    on_changed_grid[place] = expected
    assert expected.any()
    assert dice(on_changed_grid, mask) >= 0.97


@given(kinds, seeds, st.sampled_from([65535, 1e12, -3000, -32768, np.inf, np.nan]), st.sampled_from([1, 3, 10]))
def test_stray_values(models, kind, seed, value, count):
    clean, _ = scan_of(kind, seed)
    changed = clean.copy()
    changed.ravel()[np.random.default_rng(seed).integers(clean.size, size=count)] = value
    assert_same_prediction(models, kind, clean, changed)


@given(kinds, seeds, st.sampled_from([0, 16, 255, -1024, 1e6, np.nan]))
def test_padding_of_any_value(models, kind, seed, value):
    clean, _ = scan_of(kind, seed)
    changed, place = widened(kind, clean, np.random.default_rng(seed), lambda shape: np.full(shape, value))
    assert_same_prediction(models, kind, clean, changed, place)


@given(kinds, seeds, st.floats(0.005, 0.07), st.booleans())
def test_a_wider_field_of_noisy_air_with_strays_and_padding(models, kind, seed, noise_share, is_signed):
    (clean, level), random = scan_of(kind, seed), np.random.default_rng(seed)

    def air(shape):
        noise = random.normal(0, noise_share * level, shape)
        noise.ravel()[random.integers(noise.size, size=3)] = 65535
        return noise if is_signed else np.abs(noise)

    in_air, inner = widened(kind, clean, random, air)
    padded, outer = widened(kind, in_air, random, np.zeros)
    place = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))
    assert_same_prediction(models, kind, clean, padded, place)


def head(seed, tissue=(300, 40), outside=0):
    random, shape = np.random.default_rng(seed), (48, 56, 40)
    inside = ball(shape, random.uniform(20, 21, 3), 17)
    texture = ndimage.gaussian_filter(random.normal(size=shape), 1.5)
    return np.where(inside, tissue[0] + tissue[1] * texture / texture.std(), outside).astype(np.float32), inside


@settings(max_examples=15)
@given(seeds, st.sampled_from([((300, 40), 0, 15), ((0.2, 1.5), 0, 0.03), ((1.5, 0.3), -0.5, 0.05)]))
def test_noise_around_round_tissue_changes_neither_its_box_nor_its_values(volume_model, seed, kind):
    """As in an MR scan, a Z map and a scan that was standardised as a whole."""
    tissue, outside, noise = kind
    clean, inside = head(seed, tissue, outside)
    noisy = clean + np.random.default_rng(seed + 1).normal(0, noise, clean.shape).astype(np.float32) * ~inside
    first, second = (find_tissue([array], "dark", crop=True) for array in (clean, noisy))
    assert first.box == second.box or tissue[0] < tissue[1]  # A Z map may be near 0 just where it ends.
    assert inside[second.box].sum() > 0.98 * inside.sum()
    assert np.array(second.levels) == pytest.approx(np.array(first.levels), abs=0.03 * tissue[1])


def test_a_few_negative_voxels_leave_the_tissues_values(volume_model):
    plan, (clean, inside) = read_card(volume_model).plan, head(0)
    ringing = clean.copy()
    ringing[(np.random.default_rng(1).random(clean.shape) < 0.001) & ~inside] = -40
    expected, prepared = (
        PreparedImage(Image(array, AFFINE), plan.preprocessing).voxels() for array in (clean, ringing)
    )
    assert np.median(np.abs(prepared - expected)) < 0.01


def test_a_ct_is_cropped_to_the_body_with_its_lungs():
    ct, body = head(0, (40, 20), -1000)
    ct += np.random.default_rng(1).normal(0, 15, ct.shape).astype(np.float32)
    ct[:24][body[:24]] = -820
    box = find_tissue([ct], "dark", crop=True).box
    assert body[box].sum() > 0.995 * body.sum()
    assert ct[box].size < 0.45 * ct.size


def plan_for(folder, draw):
    for number in range(6):
        image, mask = draw(np.random.default_rng(number))
        save(folder / f"images/{number}.png", image.clip(0, 255).astype(np.uint8))
        save(folder / f"masks/{number}.png", mask)
    return speckseg.inspect(folder)["plan"]


@pytest.mark.parametrize(("background", "surround"), [((8, 2), "blank"), ((0, 0), "none"), ((90, 10), "dark")])
def test_lesions_on_a_dark_background_are_not_taken_for_the_tissue(tmp_path, background, surround):
    def draw(random):
        mask = ball((64, 64), random.uniform(12, 52, 2), 6)
        return random.normal(*background, mask.shape) + 150 * mask, mask

    assert plan_for(tmp_path, draw)["surround"] == surround


def test_a_lesion_in_the_dark_is_not_cropped_away(tmp_path):
    def draw(random):
        image, mask = random.normal(10, 2, (64, 64)), ball((64, 64), (52, 30), 5)
        image[:36] += 180
        return image + 12 * mask, mask

    assert plan_for(tmp_path, draw)["surround"] == "blank"


def test_lesions_of_one_bright_pixel_are_no_strays(tmp_path, frame_model):
    def draw(random):
        mask = np.zeros((64, 80), bool)
        mask[tuple(random.integers(5, 60, 2))] = True
        return random.normal(60, 4, mask.shape) + 180 * mask, mask

    limit = plan_for(tmp_path, draw)["stray_deviations"]
    plan = read_card(frame_model).plan.with_settings(patch=(1, 64, 80), stray_deviations=limit)
    image, mask = draw(np.random.default_rng(50))
    assert PreparedImage(Image(image), plan.preprocessing).voxels()[0, 0][mask] > 20


@pytest.mark.parametrize("release", ["format-1", "format-4"])
def test_an_older_model_keeps_its_normalisation_and_survives_a_hot_pixel(release):
    model = speckseg.load(STORED / release / "model")
    clean = speckseg.read_image(STORED / "format-1/data/images/disc.png").array.astype(np.uint16)
    hot = clean.copy()
    hot[0, 0] = 65535
    assert (model.card.plan.preprocessing.normalisation, model.card.plan.preprocessing.crop) == ("mean-std", False)
    assert dice(model.predict(hot).mask > 0, model.predict(clean).mask > 0) >= 0.97


def test_training_further_keeps_an_older_models_normalisation(pictures, tmp_path):
    older = shutil.copytree(STORED / "format-1/model", tmp_path / "older")
    plan = speckseg.train(pictures, tmp_path / "tuned", steps=1, start_from=older).card.plan
    assert (plan.preprocessing.normalisation, plan.preprocessing.crop) == ("mean-std", False)
