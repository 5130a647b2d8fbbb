from score_samples import MARKUP

import speckseg


def test_a_comparison_names_the_winner(opened, scored, tmp_path):
    speckseg.compare({"$a^$": scored / "a", MARKUP: scored / "b"}, tmp_path)
    page = opened(tmp_path)
    assert page.inner_text("h1").startswith(f"{MARKUP} beats $a^$ by")
    assert page.locator(".gallery figure").count() == 12
