import base64
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from samples import AFFINE, ball, picture, save

import speckseg
from speckseg.report.crops import Place, draw_crop

MARKUP = "<img src=x onerror=alert(1)>&$x^$"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def opened(browser):
    """Opens a report, and checks that it needs no other file and raises nothing."""
    page, events = browser.new_page(offline=True), []
    page.on("request", lambda request: events.append(request.url) if not request.url.startswith("data:") else None)
    for kind in ("pageerror", "dialog", "console"):
        page.on(kind, lambda event: events.append(event))

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        assert events == [(folder / "report.html").as_uri()]
        assert page.evaluate("document.images.length && [...document.images].every(image => image.naturalWidth)")
        return page

    return open_report


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Twelve large lesions that are found, and twelve small ones that are not."""
    folder = tmp_path_factory.mktemp("report")
    for number in range(12):
        large, small = ball((64, 80), (20, 20), 6 + number), ball((64, 80), (55, 70), 2)
        name = f"{MARKUP if number == 0 else number}.png"
        save(folder / "data/images" / name, picture(number)[0])
        save(folder / "data/masks" / name, large | small)
        save(folder / "first" / name, np.roll(large, 2, 0) | ball((64, 80), (55, 10), 3))
    speckseg.evaluate(folder / "first", folder / "data", folder / "a", label=f"{MARKUP.replace('=', '')}=1")
    speckseg.evaluate(folder / "data/masks", folder / "data", folder / "b")
    return folder


def test_an_evaluation_says_what_is_missed_and_keeps_names_as_text(opened, scored):
    page = opened(scored / "a")
    assert page.inner_text("h1").startswith("Finds 12 of 12 lesions above")
    assert page.inner_text("h1").endswith("0 of 12 below.")
    for title in ("Missed lesions", "False alarms", "Worst outlines"):
        assert page.locator(f"section:has(h2:text-is('{title}')) figure").count() == 12
    assert MARKUP in page.inner_text("main")


def test_the_case_table_sorts(opened, scored):
    table = opened(scored / "a").locator("section:has(h2:text-is('Cases'))")
    for descending in (False, True):
        table.get_by_role("button", name="Size").click()
        sizes = [float(text.rstrip("%")) for text in table.locator("td:nth-child(3)").all_inner_texts()]
        assert sizes == sorted(sizes, reverse=descending)
        assert len(set(sizes)) == 12


def test_a_comparison_names_the_winner(opened, scored, tmp_path):
    speckseg.compare({"$a^$": scored / "a", MARKUP: scored / "b"}, tmp_path)
    page = opened(tmp_path)
    assert page.inner_text("h1").startswith(f"{MARKUP} beats $a^$ by")
    assert page.locator(".gallery figure").count() == 12


def test_training_adds_curves_and_plan_and_volumes_show_three_planes(opened, volume_model):
    page = opened(volume_model / "run")
    assert {"Training", "Plan", "FROC"} <= set(page.locator("h2").all_inner_texts())
    assert page.locator(".gallery figure").first.locator("img").count() == 3


def test_a_prediction_has_a_report(opened, frame_model, pictures, tmp_path):
    done = speckseg.predict(frame_model, pictures, tmp_path, report=True)
    assert opened(tmp_path).inner_text("h1") == f"Marks {done.lesions} lesions in 20 of 20 cases."


def test_a_contour_encircles_its_lesion_in_every_plane():
    image = speckseg.Image(ball((40, 50, 30), (8, 30, 12), 4).astype(np.uint8), AFFINE)
    crop = draw_crop(
        Place("a", "1", (-2, 35, 48), 9, ""), image.upright(), image.grid, [(image.upright()[0] > 0, "#ff0000")]
    )
    for uri in crop.data_uris:
        blue, _, red = cv2.split(cv2.imdecode(np.frombuffer(base64.b64decode(uri.split(",")[1]), np.uint8), 1))
        lesion, contour = np.argwhere(blue > 128), np.argwhere((red > 128) & (blue < 100))
        assert np.allclose(lesion.mean(axis=0), contour.mean(axis=0), atol=2)


def test_a_thousand_cases_stay_under_10_mb(tmp_path):
    for number in range(1000):
        image, mask = picture(number, (48, 48), (2, 9))
        save(tmp_path / "data/images" / f"{number}.bmp", image)
        save(tmp_path / "data/masks" / f"{number}.bmp", mask)
        save(tmp_path / "masks" / f"{number}.bmp", np.roll(mask, 6, 0))
    assert speckseg.evaluate(tmp_path / "masks", tmp_path / "data", tmp_path / "out")["cases"] == 1000
    assert (tmp_path / "out/report.html").stat().st_size < 10e6
