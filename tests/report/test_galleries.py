import numpy as np
import pytest
from samples import ball, save

from speckseg.data.labels.meaning import LabelClass, Labels
from speckseg.report import marks
from speckseg.report.crops import Place
from speckseg.report.galleries import Outline, Scene, draw_places

SHAPE = (60, 60)
LABELS = Labels(classes=(LabelClass(name="a", values=(1,)),))


@pytest.mark.parametrize(("centre", "diameter", "is_ring"), [((30, 30), 22, True), ((31, 30), 22, False)])
def test_the_arrow_means_the_captions_lesion_in_whichever_outline(monkeypatch, tmp_path, centre, diameter, is_ring):
    ring = ball(SHAPE, (30, 30), 15) & ~ball(SHAPE, (30, 30), 10)
    masks = [save(tmp_path / "truth.png", ring), save(tmp_path / "found.png", ball(SHAPE, (30, 31), 3))]
    meant = []
    monkeypatch.setattr(marks, "draw_arrow", lambda _, mask, __: meant.append(mask))
    scene = Scene(None, [Outline([mask], LABELS, "#ff0000") for mask in masks])
    ((crop,),) = draw_places([[Place("case", "a", (*centre, 0), diameter, "", "px")]], {"case": scene})
    assert crop.has_arrow
    assert meant[0][112, 112] != is_ring


def test_an_arrow_touches_its_lesion_and_avoids_a_neighbour():
    meant, neighbour = ball((200, 200), (100, 100), 10), ball((200, 200), (65, 135), 25)
    canvas = np.zeros((200, 200, 3), np.uint8)
    marks.draw_arrow(canvas, meant, meant | neighbour)
    arrow = canvas.any(axis=2)
    assert (arrow & ball((200, 200), (100, 100), 17)).any()
    assert not (arrow & neighbour).any()
