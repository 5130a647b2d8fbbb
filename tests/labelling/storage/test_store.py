import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from labelling_samples import REDO, UNDO, Tab, as_train_reads, opened
from samples import STORED

from speckseg.core.errors import InputError
from speckseg.labelling.loop.learning_curve import learning_curve


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED / "labelling-1", tmp_path / "data")


def test_a_stored_project_opens_whole(stored):
    assert as_train_reads(stored)[0] == ["scar", "lesion"]
    with opened(stored) as project:
        assert project.statuses() == ["approved", "partial"]
        assert [point.score.found for point in learning_curve(project.heads())] == [1]
        assert np.bincount(Tab(project).classes.ravel())[1:].tolist() == [3, 5]
        tab = Tab(project, 1)
        assert len(tab.marks("proposed")) == 1
        assert tab.do(REDO).dab(3, 15, 1).do(UNDO, REDO).classes.sum() == 15


def test_an_edit_that_does_not_fit_on_the_disk_changes_nothing(stored):
    with opened(stored) as project:
        tab = Tab(project, 1)
        project.store._rows("PRAGMA max_page_count = 1")
        with pytest.raises(OSError, match="disk is full"):
            for column in range(20):
                before = tab.classes
                tab.dab(14, column, 0)
        assert (Tab(project, 1).classes == before).all()
        project.store._rows("PRAGMA max_page_count = 10000")
        after = tab.dab(5, 18, 0).classes
    with opened(stored) as project:
        assert (Tab(project, 1).classes == after).all()


def test_a_newer_database_is_refused(stored):
    with closing(sqlite3.connect(stored / "speckseg-labelling/versions.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"), opened(stored):
        pass
