"""From every image that `predict` has found to the cases that a model takes: one for each study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.core.progress import log
from speckseg.data.cases import ONLY_CHANNEL, Case
from speckseg.data.names import folded, is_role_folder
from speckseg.data.series.choice import Choice, Wanted
from speckseg.data.series.studies import Series, Sources, Study, find_studies
from speckseg.data.series.weighting import weighting_of
from speckseg.io.dicom_paths import SERIES_MARK
from speckseg.io.files import stem

_LONGEST_NAME_PART = 40  # Archives name folders by UIDs, and a file's name holds 255 bytes.
_MOST_NAME_PARTS = 5


@dataclass(frozen=True)
class Origin:
    key: str
    """A digest that tells a DICOM series from every other. Empty for other files."""
    is_picked: bool = False
    """Whether its study holds other series."""


@dataclass
class Selection:
    cases: list[Case] = field(default_factory=list)
    origins: dict[Path, Origin] = field(default_factory=dict)
    """By the first image of each case that is no part of a labelled data set."""
    passed_over: dict[Path, str] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    """A message for each study that is refused."""
    taken: set[Path] = field(default_factory=set)
    """The series that were chosen."""


def select_series(cases: Sequence[Case], sources: Sources, wanted: Sequence[Wanted], dims: int) -> Selection:
    """Cases that no study holds, such as those of a table, stay as they are."""
    has_text = any(channel.text for channel in wanted)
    studies = find_studies(cases, sources, dims, needs_all=has_text) if dims == 3 or len(wanted) == 1 else []
    if has_text and cases and not studies:
        raise InputError("--series chooses among DICOM series or volumes in folders, and these inputs hold none.")
    selection = Selection()
    replaced: set[str] = set()
    for study in studies:
        study = study if has_text else _open_part(study, wanted, selection)
        if not study.series:
            continue
        replaced |= {case.name for series in study.series for case in series.cases}
        try:
            _add_study(selection, study, wanted, sources, dims)
        except InputError as error:
            selection.failures.append(str(error))
    others = [case for case in cases if case.name not in replaced]
    selection.cases += [case for case in others if not set(case.images.values()) <= selection.passed_over.keys()]
    _account_for_rest(selection, [case for case in cases if case.name in replaced], studies)
    order = {path: index for index, case in enumerate(cases) for path in case.images.values()}
    selection.cases.sort(key=lambda case: order.get(case.first_image, len(order)))
    _add_keys(selection, sources)
    return selection


def _open_part(study: Study, wanted: Sequence[Wanted], selection: Selection) -> Study:
    """The series that are still to be chosen from, after what the user has settled by paths, names and masks."""
    if not study.series[0].acquisition.modality:
        return replace(study, series=_open_files(study.series, wanted))
    if len(wanted) == 1:
        if all(one.is_named and (wanted[0].fits(one) or not one.parts) for one in study.series):
            _warn_of_other_kinds(study.series, wanted[0])
            return Study()
        return study
    by_path = {one.path: one for one in study.series}
    paired = [one for one in study.series if _is_paired_by_name(one.cases[0], wanted, by_path)]
    if not paired:
        return study
    reason = "its study's names point to other series"
    selection.passed_over |= {one.path: reason for one in study.series if one not in paired}
    return Study()


def _open_files(files: Sequence[Series], wanted: Sequence[Wanted]) -> list[Series]:
    """A name alone never keeps a file from being predicted, unless its folder holds several kinds of image."""
    if len(wanted) > 1:
        return []

    def is_settled(case: Case) -> bool:
        return bool(case.mask) if len(case.images) == 1 else _has_channel_names(case, wanted)

    open_files = [one for one in files if not one.is_named and not is_settled(one.cases[0])]
    kinds = {weighting_of(one.acquisition) for one in open_files}
    may_number_visits = kinds == {"T1", "T2"} and not wanted[0].protocol.weightings
    if len(kinds) > 1 and not may_number_visits:
        return open_files
    _warn_of_other_kinds([one for one in files if len(one.cases[0].images) == 1], wanted[0])
    return []


def _is_paired_by_name(case: Case, wanted: Sequence[Wanted], by_path: dict[Path, Series]) -> bool:
    """Series numbers, as in MR-3, differ between studies, so a header may overrule the names."""
    paths = {folded(name): path for name, path in case.images.items()}
    if list(paths) == [f"{index:04d}" for index in range(len(wanted))]:
        return True
    for channel in wanted:
        if (path := paths.get(folded(channel.channel))) is None:
            return False
        if path in by_path and channel.protocol.objection(by_path[path].acquisition):
            return False
    return True


def _warn_of_other_kinds(series: Sequence[Series], wanted: Wanted) -> None:
    objections = [(one, objection) for one in series if (objection := wanted.protocol.objection(one.acquisition))]
    if objections:
        others = f", like {len(objections) - 1} more beside it" if len(objections) > 1 else ""
        log.warning("%s seems to be %s. It is predicted all the same%s.", *objections[0], others)


def _add_study(selection: Selection, study: Study, wanted: Sequence[Wanted], sources: Sources, dims: int) -> None:
    choices = [Choice(channel, study) for channel in wanted]
    chosen = [choice.decide() for choice in choices]
    groups = [[one] for one in chosen[0]] if len(wanted) == 1 else [_one_each(chosen, wanted)]
    taken = {one.path for group in groups for one in group}
    selection.taken |= taken
    reasons = {one.path: reason for one, reason in choices[0].reasons.items() if one.path not in taken}
    selection.passed_over |= reasons if len(wanted) == 1 else dict.fromkeys(reasons, "none of the model's channels")
    if dims == 2:
        selection.cases += [case for one in chosen[0] for case in one.cases]
        return
    is_picked = bool(reasons) or len(groups) > 1 or len(wanted) > 1
    shares = Counter(group[0].cases[0].name for group in groups)
    for group in groups:
        first = group[0]
        images = {channel.channel: one.path for channel, one in zip(wanted, group, strict=True)}
        found_in = next((one.cases[0] for one in group if one.cases[0].mask), first.cases[0])
        case = replace(found_in, images=images)
        keeps_name = (case.mask or _has_channel_names(found_in, wanted)) and shares[found_in.name] <= 1
        if is_picked and not keeps_name:
            case = replace(case, name=_name(first.path, sources))
            selection.origins[first.path] = Origin("", is_picked=True)
        selection.cases.append(case)


def _has_channel_names(case: Case, wanted: Sequence[Wanted]) -> bool:
    names = set(map(folded, case.images)) - {ONLY_CHANNEL}
    return all(folded(channel.channel) in names for channel in wanted)


def _one_each(chosen: Sequence[Sequence[Series]], wanted: Sequence[Wanted]) -> list[Series]:
    advice = "Say which is which with --series CHANNEL=TEXT, or list the files in a CSV."
    for series, channel in zip(chosen, wanted, strict=True):
        if len(series) > 1:
            raise InputError(f"{series[0]} and {series[1]} could both be the channel '{channel.channel}'. {advice}")
    firsts = [series[0] for series in chosen]
    path, uses = Counter(one.path for one in firsts).most_common(1)[0]
    if uses > 1:
        names = " and ".join(channel.channel for channel, one in zip(wanted, firsts, strict=True) if one.path == path)
        raise InputError(f"{path}: its study is not predicted, as it has only this series for {names}. {advice}")
    return firsts


def _name(path: Path, sources: Sources) -> str:
    """From the path below the given folder alone, so that it stays the same as other studies arrive."""
    root = sources.folder_of(path) or path.parent
    folders = [name for name in path.relative_to(root).parts[:-1] if not is_role_folder(name)]
    if not folders and sources.headers(path):
        folders = [root.resolve().name]
    own = stem(path).removeprefix(SERIES_MARK)
    parts = [*(name for name in folders if not own.startswith(f"{name}_")), own]
    return "_".join(part[-_LONGEST_NAME_PART:] for part in parts[-_MOST_NAME_PARTS:])


def _account_for_rest(selection: Selection, replaced: Sequence[Case], studies: Sequence[Study]) -> None:
    """A case that has been taken apart may hold files that no study does."""
    judged = {
        path for study in studies for one in study.series for case in one.cases for path in (one.path, case.first_image)
    }
    for path in (path for case in replaced for path in case.images.values()):
        if path not in judged:
            selection.passed_over[path] = "a channel that the model does not use"


def _add_keys(selection: Selection, sources: Sources) -> None:
    uses: Counter[str] = Counter()
    for case in selection.cases:
        if not case.mask and (key := sources.key(case.first_image)):
            uses[key] += 1
            earlier = selection.origins.get(case.first_image, Origin(""))
            selection.origins[case.first_image] = replace(earlier, key=key if uses[key] == 1 else f"{key}-{uses[key]}")
