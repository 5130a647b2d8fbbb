import numpy as np
from samples import picture, save
from score_samples import MARKUP

import speckseg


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


def test_a_thousand_cases_stay_under_10_mb(tmp_path):
    for number in range(1000):
        image, mask = picture(number, (48, 48), (2, 9))
        save(tmp_path / "data/images" / f"{number}.bmp", image)
        save(tmp_path / "data/masks" / f"{number}.bmp", mask)
        save(tmp_path / "masks" / f"{number}.bmp", np.roll(mask, 6, 0))
    assert speckseg.evaluate(tmp_path / "masks", tmp_path / "data", tmp_path / "out")["cases"] == 1000
    assert (tmp_path / "out/report.html").stat().st_size < 10e6
