from labelling_samples import APPROVE, Tab, opened, unlabelled

from speckseg.labelling.loop import background


def test_training_starts_again_after_enough_approvals_until_it_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_PROGRAM", "this")  # It prints some text, and succeeds.
    with opened(unlabelled(tmp_path, 7)) as project:
        log = project.workspace / "training.log"

        def trains_after_approving(number):
            log.unlink(missing_ok=True)
            Tab(project, number).dab(5, 5).do(APPROVE)
            project.training.wait()
            return log.exists()

        assert [trains_after_approving(number) for number in (0, 1)] == [False, False]
        project.train(60)
        project.training.wait()
        assert [trains_after_approving(number) for number in (2, 3)] == [False, True]
        project.training.stop()
        assert [trains_after_approving(number) for number in (4, 5)] == [False, False]


def test_a_training_that_crashes_says_so_and_is_not_repeated(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_PROGRAM", "no_such_program")
    with opened(unlabelled(tmp_path, 1)) as project:
        Tab(project).dab(5, 5)
        project.train(60)
        project.training.wait()
        assert "training.log" in project.training.news.problem
        assert not project.training.goes_on
