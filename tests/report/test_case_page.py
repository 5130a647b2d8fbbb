import base64

import cv2
import nibabel
import numpy as np
import pytest
from samples import AFFINE, ORIENTATIONS, ball, picture, reoriented, save
from score_samples import MARKUP

import speckseg
from speckseg import Image
from speckseg.core.components import find_components
from speckseg.report import marks
from speckseg.report.whole_views import WholeViews

SHAPE = (40, 40, 20)


def views_of(image):
    return WholeViews(image, find_components(image.upright()[0] > 0), ["#ff0000"])


@pytest.mark.parametrize("orientation", ORIENTATIONS[::19])
def test_a_lesion_lies_towards_the_letters_of_its_sides(monkeypatch, orientation):
    labels = {}
    monkeypatch.setattr(marks, "write_label", lambda _, text, centre, scale=0: labels.update({text: centre}))
    right_back_high = ball(SHAPE, (34, 6, 17), 2).astype(np.uint8)
    views = views_of(reoriented(Image(right_back_high, AFFINE), *orientation))
    for across, sides in enumerate([("RL", "PA"), ("RL", "SI"), ("PA", "SI")]):
        encoded = base64.b64decode(views.projection(across).split(",")[1])
        blue, _, red = cv2.split(cv2.imdecode(np.frombuffer(encoded, np.uint8), 1))
        lesion = np.argwhere((red > 200) & (blue < 60)).mean(axis=0)[::-1]
        for near, far in sides:
            assert np.linalg.norm(lesion - labels[near]) < np.linalg.norm(lesion - labels[far]) - 100


def test_sides_that_a_file_does_not_state_are_not_marked(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.zeros(SHAPE, np.uint8), None), tmp_path / "bare.nii")
    stack = Image(np.zeros(SHAPE), AFFINE, uncalibrated_affine=np.eye(4))
    for image in (speckseg.read_image(tmp_path / "bare.nii"), stack, Image(np.zeros((5, 5)))):
        assert views_of(image).patient_axes is None


def test_a_scale_bar_is_as_long_as_it_says(monkeypatch):
    texts = []
    monkeypatch.setattr(marks, "write_label", lambda _, text, *__: texts.append(text))
    canvas = np.zeros((100, 300, 3), np.uint8)
    marks.draw_scale_bar(canvas, 0.25, "mm")
    assert (texts, canvas.any(axis=(0, 2)).sum()) == (["20 mm"], 80)


def test_the_report_leads_to_a_page_that_prints(opened, tmp_path):
    pixels, mask = picture(0)
    save(tmp_path / f"data/images/{MARKUP}#.png", pixels)
    save(tmp_path / f"data/masks/{MARKUP}#.png", mask | ball(mask.shape, (2, 2), 1))
    speckseg.measure(tmp_path / "data", tmp_path / "out")
    page = opened(tmp_path / "out")
    page.click("td a")
    assert page.inner_text("h1") == f"2 lesions, {mask.sum() + 5} px in all."
    assert MARKUP in page.inner_text(".kicker")
    assert "inform research" in page.inner_text(".lead")
    assert page.locator("figcaption b").all_inner_texts() == ["Lesion 1", "Lesion 2"]
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.querySelector('.scroll')).maxHeight") == "none"
