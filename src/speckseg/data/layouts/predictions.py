"""Find the predicted mask of each true one, in a folder that any tool may have written."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from speckseg.core.errors import InputError, raise_problems
from speckseg.data.cases import Case, safe_file_name
from speckseg.data.names import folded, parse_name, split_ending
from speckseg.io.files import image_files, stem

PROBABILITIES_FOLDER = "probabilities"
MANIFEST_FILE = "predictions.json"


def prediction_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of predictions.")
    return [path for path in image_files(folder) if path.relative_to(folder).parts[0] != PROBABILITIES_FOLDER]


def pair_predictions(folder: Path, files: Sequence[Path], cases: Sequence[Case]) -> dict[str, Path]:
    """The one prediction of each case."""
    found = fitting_predictions(folder, files, cases)
    claims = Counter(path for paths in found.values() for path in paths)
    paired = {case: min(paths) for case, paths in found.items() if len(paths) == 1 and claims[min(paths)] == 1}
    problems = []
    for case in cases:
        if not found[case.name]:
            advice = "Predict it, or select with --split or --fold."
            problems.append(f"{folder}: no prediction for '{case.name}' ({case.mask or case.first_image}). {advice}")
        elif case.name not in paired:
            listed = ", ".join(sorted(map(str, found[case.name])))
            problems.append(f"{folder}: no single prediction fits '{case.name}' ({listed}).")
    raise_problems(problems)
    return paired


def fitting_predictions(folder: Path, files: Sequence[Path], cases: Sequence[Case]) -> dict[str, set[Path]]:
    """A prediction has its case's, image's or mask's name, give or take an ending such as _seg, _pred or _0000."""

    def names_of_file(path: Path) -> list[str]:
        folders = parse_name(path, folder).folders
        return [stem(path), *("_".join([*folders[i:], stem(path)]) for i in range(len(folders))), *folders[-1:]]

    def names_of_case(case: Case) -> list[str]:
        return [safe_file_name(case.name), *(stem(path) for path in (*case.images.values(), case.mask) if path)]

    def candidates(reading: Callable[[list[str]], set[str]]) -> dict[str, set[Path]]:
        """The files for each case. A name that several cases share points at none of them."""
        files_named = defaultdict(set)
        for path in files:
            for name in reading(names_of_file(path)):
                files_named[name].add(path)
        named = {case.name: reading(names_of_case(case)) for case in cases}
        uses = Counter(name for names in named.values() for name in names)
        return {
            case: {path for name in names if uses[name] == 1 for path in files_named.get(name, ())}
            for case, names in named.items()
        }

    found = candidates(_whole)
    # Endings are dropped for all cases or none, or 'eye_right' could stand in for a missing 'eye_left'.
    return found if any(found.values()) else candidates(_with_or_without_ending)


def probability_folder(folder: Path, class_name: str, class_count: int) -> Path:
    return folder / PROBABILITIES_FOLDER / (safe_file_name(class_name) if class_count > 1 else "")


def _whole(names: list[str]) -> set[str]:
    return set(map(folded, names))


def _with_or_without_ending(names: list[str]) -> set[str]:
    cores = [parse_name(Path(f"{name}.png"), Path()).core or name for name in names]
    return _whole([*names, *cores, *(parts[0] for name in names if (parts := split_ending(name)))])
