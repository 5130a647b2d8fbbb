import numpy as np
import pytest
from samples import ball, picture, save
from score_samples import MARKUP

import speckseg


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


@pytest.fixture(scope="session")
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
