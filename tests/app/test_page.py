"""The real page, in Chromium."""

from contextlib import contextmanager

import numpy as np
from labelling_samples import opened, unlabelled
from playwright.sync_api import expect
from samples import AFFINE, TINY, dice, picture, reoriented, save, volume
from score_samples import MARKUP

import speckseg
from speckseg.api.options import plan_overrides
from speckseg.app.server import serving
from speckseg.core.image import Image
from speckseg.io.files import read_image, write_image
from speckseg.labelling.drafts import Draft
from speckseg.labelling.marks import Mark

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)
UNTIL_SETTLED = """async () => {
  const [{ state }, { planes }] = await Promise.all([import("./state.js"), import("./viewer.js")]);
  const isShown = ({ width, shown, axis }) =>
    !width || (shown.open === state.open && shown.index === state.open.cursor[axis] && shown.isSharp);
  do {
    await new Promise((resolve) => setTimeout(resolve, 20));
    await new Promise(requestAnimationFrame);
  } while (!state.open || state.open.isDrafting || state.unsavedEdits || !planes.every(isShown));
}"""
BRIGHTEST_PLACE = """(canvas) => {
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const places = [];
  for (let at = 0; at < data.length; at += 4) if (data[at] === 255 && data[at + 2] === 255) places.push(at / 4);
  const mean = (along) => places.reduce((sum, place) => sum + along(place), 0) / places.length;
  const { x, y } = canvas.getBoundingClientRect();
  return [x + mean((place) => place % width), y + mean((place) => Math.floor(place / width))];
}"""


class Person:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate(UNTIL_SETTLED)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, x, y, **options):
        self.page.mouse.click(x, y, **options)
        self.settle()

    def drag(self, *places):
        self.page.mouse.move(*places[0])
        self.page.mouse.down()
        for place in places[1:]:
            self.page.mouse.move(*place)
        self.page.mouse.up()
        self.settle()

    def place_of(self, row, column):
        """Of a pixel of a 64x80 picture that is shown whole."""
        box = self.page.locator("#plane-0").bounding_box()
        scale = min(box["width"] / 80, box["height"] / 64)
        return box["x"] + box["width"] / 2 + (column - 39.5) * scale, box["y"] + box["height"] / 2 + (
            row - 31.5
        ) * scale

    def sees(self, where, text):
        expect(self.page.locator(where)).to_contain_text(text)

    def train(self):
        self.press("t")
        self.sees("[data-command=train]", "Stop")
        expect(self.page.locator("[data-command=train]")).to_contain_text("Train", timeout=5 * PATIENCE_MS)
        assert self.page.inner_text("#training-note").startswith("Model:")
        self.settle()


@contextmanager
def at_the_page(browser, served, case=0):
    """The page may raise nothing, and ask nobody but its own server."""
    page, faults = browser.new_page(viewport={"width": 1000, "height": 600}), []
    page.set_default_timeout(PATIENCE_MS)
    home = served.address().partition("#")[0]
    page.on("request", lambda request: request.url.startswith(home) or faults.append(request.url))
    for kind in ("pageerror", "dialog"):
        page.on(kind, lambda event: faults.append(event))
    page.goto(f"{served.address()}&case={case}")
    person = Person(page)
    person.settle()
    yield person
    page.close()
    assert faults == []


def test_from_unlabelled_pictures_to_a_model(browser, tmp_path):
    truth = picture(0)[1]
    save(unlabelled(tmp_path, 1) / f"images/z{MARKUP}.png", picture(1)[0])
    settings = plan_overrides(TINY | {"batch_size": 2, "patch": [32, 32]})
    with (
        opened(tmp_path, steps=1, settings=settings) as project,
        serving(project) as served,
        at_the_page(browser, served) as person,
    ):
        person.sees("#cases", MARKUP)
        project.change_class(2, "a=b", None)  # A class that no case has yet.
        person.click(*person.place_of(*np.argwhere(truth).mean(axis=0)))
        person.sees("#lesions", "Accepted · 1")
        person.press("g")
        for corner in ((0.6, 0.6), (0.6, 5.4), (3.4, 5.4), (3.4, 0.6)):
            person.click(*person.place_of(*corner))
        person.press("Enter", "e", "[", "[", "[", "[")
        person.drag(person.place_of(1, 3), person.place_of(3, 3))
        person.press("b")
        person.drag(person.place_of(62, 2), person.place_of(62, 9))
        person.press("z", "Shift+Z", "z")
        person.page.reload()
        person.settle()
        person.sees("#status", "Partly labelled")
        person.press("Enter")
        person.sees("#case-name", MARKUP)
        mask = read_image(tmp_path / "masks/secret00.png").array
        assert np.argwhere(mask[:4, :6]).tolist() == [[row, column] for row in (1, 2, 3) for column in (1, 2, 4, 5)]
        assert not mask[62, :10].any()
        assert dice(mask > 0, truth) > 0.7

        person.train()
        person.sees("#status", "Draft")
        person.press("Enter")
        person.sees("#recent", "Last 1 case")
        assert speckseg.load(project.model.folder).card.labels.classes == project.classes.labels.classes


def test_from_an_unlabelled_volume_to_a_model(browser, tmp_path):
    scan = np.minimum(volume(0)[0], 400)
    spots = [(4, 5, 7), (20, 11, 3), (13, 18, 12)]  # One on each of the three middle slices.
    scan[tuple(np.transpose(spots))] = 30_000
    image = reoriented(Image(scan, AFFINE), (2, 0, 1), (-1, 1, -1))
    write_image(image, tmp_path / "images/a.nii.gz")
    settings = plan_overrides({"batch_size": 2, "patch": [16, 16, 16]})
    with (
        opened(tmp_path, steps=1, settings=settings) as project,
        serving(project) as served,
        at_the_page(browser, served) as person,
    ):
        person.press("i", "b", "[", "[", "[", "[")
        places = [person.page.locator(f"#plane-{axis}").evaluate(BRIGHTEST_PLACE) for axis in range(3)]
        for place in places:
            person.click(*place)
        person.press("m")
        person.train()  # On a case that is only partly labelled.
        assert not (tmp_path / "masks").exists()
        person.sees("#status", "Partly labelled")
        accepted = project.open(0).first_view().head.version.accepted
        assert [image.upright()[0].take(mark.voxels).tolist() for mark in accepted] == [[30_000]] * 3
        person.press("t")
        person.sees("[data-command=train]", "Stop")
        person.press("t")
        person.sees("[data-command=train]", "Train")
        assert [folder.name for folder in (project.workspace / "models").iterdir()] == ["1"]


def test_candidates_are_reviewed_by_keys_and_failures_show(browser, tmp_path):
    states = ("proposed", "proposed", "proposed", "faint", "faint")
    marks = [
        Mark.of(np.array([810 + 9 * place]), class_number=1, state=state, origin="model", confidence=0.9 - place / 5)
        for place, state in enumerate(states)
    ]
    with opened(unlabelled(tmp_path, 1)) as project:
        project.store.add_draft(project.keys[0], Draft(maker="", marks=tuple(marks)))
        app = serving(project)
        with at_the_page(browser, served := app.__enter__()) as person:
            person.press("0")
            expect(person.page.get_by_label("The name of class 2")).to_be_focused()
            person.page.keyboard.type("scar\n")
            person.press("ArrowRight")
            person.sees("#selected", "90%")
            person.press("r", "2", "ArrowRight", "a")
            person.sees("#selected", "10%")
            with at_the_page(browser, served) as other:
                other.press("Enter")
            person.sees("#status", "Approved")
            mask = read_image(tmp_path / "masks/secret00.png").array
            assert mask.take([mark.runs[0] for mark in marks]).tolist() == [0, 128, 255, 255, 0]
            assert project.classes.names_by_value[128] == "scar"

            person.press("y")
            person.page.get_by_label("Bring back version 1").click()
            person.sees("#status", "Changed since approval")
            project.store._rows("PRAGMA query_only = 1")
            person.press("z")
            person.sees("#alarm", "not saved")
            app.__exit__(None, None, None)
            person.sees("#alarm", "The server does not answer")
