"""evaluate --readers: how well two readers' masks agree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.api.reader_pairing import ReaderSources
from speckseg.core.errors import InputError, raise_problems
from speckseg.core.parallel import successes
from speckseg.core.progress import log, track
from speckseg.evaluation.reader_study import ReaderStudy, write_reader_study
from speckseg.evaluation.readers import ReaderPair, Readings, compare_readings
from speckseg.evaluation.records import Rules


def study_readers(sources: ReaderSources, rules: Rules, notes: Sequence[str], has_chosen_classes: bool) -> ReaderStudy:
    def compare(pairs: Sequence[ReaderPair]) -> list[Readings]:
        problems: list[str] = []
        done = successes(
            lambda pair: compare_readings(pair, sources.labels, rules), track(pairs, "Comparing"), problems
        )
        readings = [each for _, of_case in done for each in of_case]
        raise_problems(problems)
        return readings

    log.info(sources.labels[0].describe())
    readings = compare(sources.pairs)
    if len({each.unit for each in readings}) > 1:
        notes = [*notes, "Only some images are calibrated, so all are measured in pixels."]
        readings = compare([replace(pair, in_pixels=True) for pair in sources.pairs])
    study = ReaderStudy(sources.names, rules, readings, list(notes))
    study.notes.extend(_class_notes(study, has_chosen_classes))
    for note in study.notes:
        log.warning("%s", note)
    return study


def write_reader_folder(folder: Path, study: ReaderStudy, sources: ReaderSources) -> None:
    from speckseg.report.page import write_page
    from speckseg.report.readers_page import readers_page

    write_reader_study(folder, study)
    write_page(folder, readers_page(study, sources.pairs, sources.labels))


def _class_notes(study: ReaderStudy, has_chosen_classes: bool) -> list[str]:
    """Where the readers may number their classes differently."""
    first, second = ({each.totals.subject.label for each in study.readings if each.lesions[side]} for side in range(2))
    advice = "If values differ that mean the same, join them, as in --label lesion=1,2."
    if first and second and first.isdisjoint(second) and not has_chosen_classes:
        raise InputError(
            f"The readers have no class in common: {study.names[0]} has {_listed(first)}, and {study.names[1]} has "
            f"{_listed(second)}. {advice}"
        )
    return [
        f"Only {name} outlined {_listed(alone)}. {advice}"
        for name, alone in zip(study.names, (first - second, second - first), strict=True)
        if alone
    ]


def _listed(labels: set[str]) -> str:
    return ", ".join(f"'{label}'" for label in sorted(labels))
