import pytest
from samples import write_volumes

from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.channels import read_case_image
from speckseg.evaluation.best_threshold import fit_best_threshold
from speckseg.evaluation.floor import Floor, class_floors, score_threshold
from speckseg.evaluation.pairs import Pair, PairLabels
from speckseg.evaluation.records import Rules, Subject
from speckseg.evaluation.scoring import gather, score_pair
from speckseg.io.files import write_image
from speckseg.report.page import Page
from speckseg.report.training_page import add_floors


def test_the_threshold_is_scored_as_evaluate_scores_it_for_each_class_and_fold(tmp_path):
    audit = audit_dataset(write_volumes(tmp_path / "data", 4), None, None, [], None, folds=2)
    folds = [audit.holding_out(number) for number in range(2)]
    scores = []
    for fold in folds:
        for case in fold.side("val"):
            mask = fit_best_threshold(fold).mask(read_case_image(case))
            mask.array[mask.array == 2] = 4
            write_image(mask, path := tmp_path / f"{case.name}.nii.gz")
            pair = Pair(case.name, case.name, path, case.mask)
            scores.append(score_pair(pair, PairLabels(audit.labels, audit.labels), Rules()))
    evaluation = gather(scores, Rules())
    bright, dark = class_floors(evaluation, [score_threshold(fold, evaluation, 60) for fold in folds])
    assert ("above" in bright.rules[1], "below" in dark.rules[1], dark.patients) == (True, True, 4)
    for floor in (bright, dark):
        assert floor.threshold_case_dice == pytest.approx(floor.model_case_dice)
        assert floor.threshold_dice > 0.9
    hurried, _ = class_floors(evaluation, [score_threshold(fold, evaluation, 0) for fold in folds])
    assert (len(hurried.subjects), hurried.validated_cases) == (2, 4)


@pytest.mark.parametrize(
    ("model_dice", "patients", "note"),
    [
        ([0.8] * 8, 8, None),
        ([0.2] * 8, 8, "The model loses"),
        ([0.2, 0.7] * 4, 8, "scores below a single threshold: the difference is within the noise"),
        ([0.3, 0.8] * 4, 8, "not clearly better"),
        ([0.8] * 8, 2, "too few validation cases to tell whether the model beats a threshold: 2 patients"),
        ([0.2] * 8, 2, "The model scores below"),
    ],
)
def test_the_report_says_plainly_where_the_model_stands(model_dice, patients, note):
    subjects = [Subject(str(number), str(number % patients), "lesion") for number in range(8)]
    page = Page("", "", "", [])
    add_floors(page, [Floor("lesion", ["values below -2"], subjects, model_dice, [0.5] * 8, 8)], names_classes=False)
    assert "(values below -2) has a Dice of 0.500" in page.sentences[0]
    assert note in page.notes[0] if note else not page.notes
