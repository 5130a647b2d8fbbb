def test_training_adds_curves_and_plan_and_volumes_show_three_planes(opened, volume_model):
    page = opened(volume_model / "run")
    assert {"Training", "Plan", "FROC", "The best single threshold"} <= set(page.locator("h2").all_inner_texts())
    assert page.locator(".gallery figure").first.locator("img").count() == 3
