import json

import numpy as np
import pytest
from labelling_samples import APPROVE, Tab, as_train_reads, opened, unlabelled
from samples import dice, picture


def coco(folder, shapes):
    """`shapes` are (image, class name, whether it has a polygon). Each box lies around its image's disc."""
    names = sorted({name for _, name, _ in shapes}, reverse=True)
    entries = []
    for number, name, is_outlined in shapes:
        points = np.argwhere(picture(number)[1])[:, ::-1]
        box = [*points.min(axis=0).tolist(), *(np.ptp(points, axis=0) + 1).tolist()]
        entry = {"id": len(entries), "image_id": number, "category_id": names.index(name) + 1, "bbox": box}
        entries.append(
            entry | ({"bbox": [0, 0, 4, 4], "segmentation": [[0, 0, 4, 0, 4, 4, 0, 4]]} if is_outlined else {})
        )
    images = [{"id": n, "file_name": f"secret{n:02d}.png", "height": 64, "width": 80} for n in range(4)]
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    (folder / "coco.json").write_text(json.dumps({"images": images, "annotations": entries, "categories": categories}))
    return unlabelled(folder, 4)


@pytest.mark.parametrize("source", ["", "coco.json"])
def test_boxes_become_drafts_that_train_once_they_are_approved(tmp_path, source):
    data = coco(tmp_path, [(0, "polyp", False), (1, "polyp", False)]) / source
    with opened(data) as project:
        assert project.statuses()[:2] == ["draft", "draft"]
        tab = Tab(project).take_draft().do(APPROVE)
        assert dice(tab.classes > 0, picture(0)[1]) > 0.7
    names, maps = as_train_reads(data)
    assert (names, list(maps)) == (["polyp"], ["secret00"])
    assert (maps["secret00"] == tab.classes).all()
    with opened(data) as project:
        assert project.statuses()[:2] == ["approved", "draft"]


def test_outlines_are_masks_unless_a_box_waits_beside_them(tmp_path):
    coco(tmp_path, [(0, "scar", True), (0, "polyp", False), (1, "scar", True), (2, "polyp", True)])
    before = (tmp_path / "coco.json").read_bytes()
    with opened(tmp_path) as project:
        assert project.statuses()[:3] == ["draft", "approved", "approved"]
        names = [entry.name for entry in project.classes.labels.classes]
        drafted = Tab(project).take_draft().do(APPROVE).classes
        assert (names[drafted[1, 1] - 1], names[drafted[picture(0)[1]].max() - 1]) == ("scar", "polyp")
        corrected = Tab(project, 1).dab(60, 3, class_number=2).do(APPROVE).classes
    trained_names, maps = as_train_reads(tmp_path)
    assert trained_names == names
    assert (maps["secret00"] == drafted).all()
    assert (maps["secret01"] == corrected).all()
    assert maps["secret02"][1, 1] == names.index("polyp") + 1
    assert (tmp_path / "coco.json").read_bytes() == before
