"""A folder with DICOM: each series takes a file's part in the pairing, and masks find the series they refer to."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from speckseg.core.graph import linked_groups
from speckseg.data.cases import Case, Dataset
from speckseg.data.layouts.folders import pair_files
from speckseg.data.names import Name, folded, is_role_folder, parse_name
from speckseg.io.dicom.headers import Header, read_header
from speckseg.io.dicom.series import Contents, scan
from speckseg.io.dicom_paths import SERIES_MARK, is_series
from speckseg.io.files import RASTER_EXTENSIONS, extension, is_dicom, stem


def read_dicom_folder(root: Path, files: Sequence[Path], known_channels: Collection[str], dims: int | None) -> Dataset:
    """Slices stay apart for a model of `dims` 2 or, without a model, where the masks are 2D images."""
    contents = scan(root)
    plain = [path for path in files if not is_dicom(path)]
    plain_masks = [name for name in (parse_name(path, root) for path in plain) if name.is_mask]
    slices_apart = _outline_slices(plain_masks, contents, root) if dims is None else dims == 2
    images = _images(contents, slices_apart, known_channels)
    referring, loose = _by_reference([header for header in contents.singles if header.kind == "mask"], images)
    aliases = _aliases(root, images, plain, [mask for masks in referring.values() for mask in masks], loose)
    aliases |= _channel_aliases(images, plain_masks, known_channels)
    dataset = pair_files(root, [*plain, *images, *loose], known_channels, aliases)
    for index, case in enumerate(dataset.cases):
        masks = [mask for path in case.images.values() for mask in referring.get(path, ())]
        if case.mask:
            masks.insert(0, case.mask)
        dataset.cases[index] = replace(case, mask=next(iter(masks), None))
        if len(masks) > 1:
            listed = ", ".join(map(str, masks))
            dataset.stray_masks.append(f"{case.first_image}: several masks fit it ({listed}). Keep one, or use a CSV.")
    dataset.cases = _with_patients(dataset.cases, {path: headers[0] for path, headers in images.items()})
    outlined = {images[path][0].study for path in referring} - {""}
    dataset.unoutlined = {
        case.name
        for case in dataset.cases
        if not case.mask and case.first_image in images and images[case.first_image][0].study in outlined
    }
    return dataset


def with_patients(cases: Sequence[Case]) -> list[Case]:
    """For a table: read each DICOM image's patient."""
    headers: dict[Path, Header] = {}
    for path in (case.first_image for case in cases if is_dicom(case.first_image)):
        if is_series(path):
            contents = scan(path if path.is_dir() else path.parent)
        else:
            contents = Contents({}, [read_header(path)])
        if found := contents.stacks.get(path) or next(iter(contents.series.values()), contents.singles):
            headers[path] = found[0]
    return _with_patients(cases, headers)


def series_of(files: Sequence[Path]) -> list[Path]:
    """For each slice its series, and any other file as it is."""
    homes: dict[Path, Path] = {}
    for folder in {file.parent for file in files}:
        homes |= {header.path: path for path, headers in scan(folder).series.items() for header in headers}
    return [homes.get(file, file) for file in files]


def _outline_slices(masks: Sequence[Name], contents: Contents, root: Path) -> bool:
    """Whether the masks are 2D images, or are named after single slices, as those that ITK saves of 2D images are."""
    if any(extension(mask.path) in RASTER_EXTENSIONS for mask in masks):
        return True
    outlined = {(mask.folders, mask.core) for mask in masks}
    if len(outlined) < 2:
        return False
    for headers in contents.series.values():
        names = (parse_name(header.path, root) for header in headers)
        if len(outlined & {(name.folders, name.core) for name in names}) > 1:
            return True
    return False


def _images(contents: Contents, slices_apart: bool, known_channels: Collection[str]) -> dict[Path, Sequence[Header]]:
    kinds = {"slice", "image", "damaged"}
    if not contents.series:
        kinds.add("aside")
    singles = [header for header in contents.singles if header.kind in kinds]
    if slices_apart:
        return {one.path: [one] for headers in (singles, *contents.series.values()) for one in headers}
    # A series answers for a damaged file in its folder.
    folders = {header.path.parent for headers in contents.series.values() for header in headers}
    singles = [header for header in singles if header.kind != "damaged" or header.path.parent not in folders]
    series = dict(contents.series)
    known = {f"{SERIES_MARK}{folded(name)}" for name in known_channels}
    for whole, parts in contents.parts.items():
        if any(folded(path.name) in known for path in parts):  # One of its echoes is asked for by name.
            del series[whole]
            series |= parts
    return {**series, **{header.path: [header] for header in singles}}


def _by_reference(
    masks: Sequence[Header], images: Mapping[Path, Sequence[Header]]
) -> tuple[dict[Path, list[Path]], list[Path]]:
    """The masks of each image, and those that refer to no single image, which pair by name."""
    by_instance, by_series = defaultdict(set), defaultdict(set)
    for path, headers in images.items():
        for header in headers:
            by_instance[header.instance].add(path)
            by_series[header.series].add(path)
    referring, loose = defaultdict(list), []
    for mask in masks:
        owners = {path for uid in mask.references for path in by_instance.get(uid, ())}
        if not owners:
            owners = {path for uid in mask.references for path in by_series.get(uid, ())}
        if len(owners) == 1:
            referring[owners.pop()].append(mask.path)
        else:
            loose.append(mask.path)
    return referring, loose


def _aliases(
    root: Path, images: Collection[Path], plain: Sequence[Path], referring: Sequence[Path], loose: Sequence[Path]
) -> dict[Path, Path]:
    """The file names under which series and masks pair: images/p1/study/series/ is images/p1.dcm."""
    tenants = Counter(folder for path in (*images, *plain, *referring, *loose) for folder in (path, *path.parents))
    aliases = {}
    for path in filter(is_series, images):
        if not path.is_dir():
            aliases[path] = path.with_name(f"{path.parent.resolve().name}_{path.name.removeprefix(SERIES_MARK)}.dcm")
        elif path == root or tenants[path] > 1:
            aliases[path] = path / "image.dcm"
        else:
            top = path
            while top.parent != root and tenants[top.parent] == 1 and not is_role_folder(top.parent.name):
                top = top.parent
            aliases[path] = top.with_name(f"{top.name}.dcm")
    in_folder = Counter(path.parent for path in loose)
    for path in loose:
        if not parse_name(path, root).is_mask:
            aliases[path] = path.with_name("mask.dcm" if in_folder[path.parent] == 1 else f"{stem(path)}_mask.dcm")
    return aliases


def _channel_aliases(
    images: Collection[Path], masks: Sequence[Name], known_channels: Collection[str]
) -> dict[Path, Path]:
    """Series that share a patient's folder are its channels, whose names must not hold the patient's: MR-3, MR-3-2."""
    titles = {path: path.name.removeprefix(SERIES_MARK) for path in images if is_series(path) and not path.is_dir()}
    case_folders = {mask.path.parent for mask in masks if not mask.core} & {path.parent for path in titles}
    if len({folder.name for folder in case_folders}) < 2:  # A name that all folders share may stay in the channels'.
        case_folders = set()
    known = set(map(folded, known_channels))
    return {
        path: path.with_name(f"{title}.dcm")
        for path, title in titles.items()
        if path.parent in case_folders or folded(title) in known
    }


def _with_patients(cases: Sequence[Case], headers: Mapping[Path, Header]) -> list[Case]:
    """Join the groups that share a patient. A group is named after a case, so that no identifier is stored."""
    # An anonymiser may give everybody one name. Studies then still tell people apart.
    names_tell = len({header.patient for header in headers.values()} - {""}) > 1
    first_with: dict[tuple[str, object], int] = {}
    links = []
    known = set()
    for index, case in enumerate(cases):
        keys: dict[str, object] = {"group": case.group}
        header = headers.get(case.first_image)
        if header and names_tell and header.patient:
            keys["patient"] = header.patient
        elif header:
            keys["study"] = header.study
            keys["stack"] = header.stack[0] if header.kind == "slice" else header.series
        if found := [(index, first_with.setdefault(key, index)) for key in keys.items() if key[1]]:
            links += found
            known.add(index)
    numbers = linked_groups(len(cases), links).tolist()
    names: dict[int, str] = {}
    grouped = list(cases)
    for index in sorted(known):
        case = cases[index]
        group = names.setdefault(numbers[index], case.group or f"of {case.name}")
        grouped[index] = replace(case, group=group)
    return grouped
