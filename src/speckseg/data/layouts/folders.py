"""A data set as a folder: pair images with masks by name."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from speckseg.core.errors import InputError
from speckseg.data.cases import ONLY_CHANNEL, Case, Dataset
from speckseg.data.layouts.csv_rows import plain_title, read_rows
from speckseg.data.layouts.mask_kinds import CaseMasks, arrange_masks
from speckseg.data.layouts.numbered_masks import marked_if_numbered
from speckseg.data.names import Name, distinct_names, folded, parse_name, parse_stem, split_ending, split_number
from speckseg.data.patients.groups import with_named_patients
from speckseg.io.files import extension, stem

_NNUNET_FOLDERS = ("imagesTr", "imagesTs", "imagesVal")
_MAX_NUMBERED_CHANNELS = 8

_Key = tuple[tuple[str, ...], str]


@dataclass
class _Draft:
    """The files found so far for one case."""

    name: Name
    base: str
    images: dict[str, Path]
    masks: list[Path] = field(default_factory=list)


def pair_files(
    root: Path,
    files: Sequence[Path],
    known_channels: Collection[str] = (),
    aliases: Mapping[Path, Path] | None = None,
    masks: Collection[Path] = (),
) -> Dataset:
    """`known_channels` are name endings that mark a channel even where no mask shows that files belong together.

    A file that is listed in `aliases` pairs as if it had that path. `masks` are such whatever their names say.
    """
    names = [replace(parse_name((aliases or {}).get(path, path), root), file=path) for path in files]
    # Folders win over file names: in images/ and masks/, 'seg_01.png' may well be an image.
    if any(name.in_mask_folder for name in names):
        masked = {(name.folders, name.path.name) for name in names if name.in_mask_folder}
        names = [
            replace(name, marked_as_mask=False) if (name.folders, name.path.name) in masked else name for name in names
        ]
    names = [replace(name, marked_as_mask=True) if name.file in masks else name for name in names]
    return _paired(root, *_images_and_masks(marked_if_numbered(names), known_channels), known_channels)


def cases_of_images(root: Path, files: Sequence[Path], known_channels: Collection[str]) -> list[Case]:
    """The cases that `files` make if all of them are images, whatever their names say."""
    names = [replace(parse_name(path, root), core=stem(path)) for path in files]
    return _paired(root, names, [], known_channels).cases


def one_case_a_file(case: Case) -> list[Case]:
    """For a model of one image, p1/p1_left and p1/p1_right are two cases, unless a mask shows them to be channels."""
    if len(case.images) == 1 or case.mask:
        return [case]
    return [
        replace(case, name=f"{case.name}_{ending}", images={ONLY_CHANNEL: path}) for ending, path in case.images.items()
    ]


def _paired(root: Path, images: list[Name], masks: list[Name], known_channels: Collection[str]) -> Dataset:
    channel_names, class_names = _read_description(root)
    masks = _as_masks_of_folders(masks, images)
    numbered = _numbered_channels(images, len(channel_names))
    drafts = _group_channels(images, masks, {folded(name) for name in known_channels}, numbered, root)
    stray = _attach_masks(drafts, masks)
    paired = {mask for draft in drafts for mask in draft.masks}
    found = [CaseMasks(draft.base, draft.name.file, draft.masks) for draft in drafts]
    for draft, arranged in zip(drafts, arrange_masks(root, found, stray), strict=True):
        draft.masks = arranged
    return Dataset(
        root,
        with_named_patients(_cases(drafts, root, channel_names)),
        stray,
        class_names,
        tuple(name for _, name in sorted(channel_names.items())),
        named_masks={mask.file: mask.file in paired for mask in masks},
    )


def _key(name: Name, core: str | None = None) -> _Key:
    return tuple(map(folded, name.folders)), folded(name.core if core is None else core)


def _base_key(name: Name) -> _Key | None:
    parts = split_ending(name.core)
    return _key(name, parts[0]) if parts else None


def _images_and_masks(names: list[Name], known_channels: Collection[str]) -> tuple[list[Name], list[Name]]:
    if any(name.is_mask for name in names):
        return [name for name in names if not name.is_mask], [name for name in names if name.is_mask]
    # Nothing says 'mask'. If every file is X or X_MA, with one ending throughout, the longer names are the masks.
    keys = {_key(name) for name in names}
    endings = {name: parts[1] for name in names if (parts := split_ending(name.core)) and _base_key(name) in keys}
    words = set(map(folded, endings.values()))
    if len(words) != 1 or 3 * len(endings) < len(names) or words & set(map(folded, known_channels)):
        return names, []
    return [name for name in names if name not in endings], list(endings)


def _as_masks_of_folders(masks: list[Name], images: list[Name]) -> list[Name]:
    """In p1/consensus_mask, p1/segmentations/liver or masks/p1/liver, the folder names the case."""
    masks_in = Counter(mask.folders for mask in masks)
    uses = Counter(folded(mask.core) for mask in masks)
    image_uses = Counter(folded(image.core) for image in images)
    image_keys = {key for image in images for key in (_key(image), _base_key(image)) if key}
    image_names = {core for _, core in image_keys}
    images_in = defaultdict(list)
    for image in images:
        images_in[image.folders].append(image)
    with_named_images = {mask.folders for mask in masks if not image_keys.isdisjoint(_shortened_keys(mask))}

    def is_of_case_folder(mask: Name) -> bool:
        first, *others = images_in[mask.folders]
        is_named_by_folder = image_uses[folded(first.core)] > 1 or folded(first.core) == folded(mask.folders[-1])
        if not others and is_named_by_folder and not first.core.isdecimal():
            return True
        is_alone = masks_in[mask.folders] == 1 and mask.path.parent == first.path.parent
        is_structure = len(others) < _MAX_NUMBERED_CHANNELS and not re.search(r"\d", mask.core)
        return uses[folded(mask.core)] > 1 and (is_alone or is_structure)

    def renamed(mask: Name) -> Name:
        if not mask.folders or mask.folders in with_named_images:
            return mask
        if mask.folders in images_in:
            return replace(mask, core="") if is_of_case_folder(mask) else mask
        case = parse_stem(mask.folders[-1])[0]
        if folded(case) in image_names and not (mask.core and folded(mask.core) in image_names):
            return replace(mask, folders=mask.folders[:-1], core=case)
        return mask

    return list(map(renamed, masks))


def _shortened_keys(name: Name) -> list[_Key]:
    """The name's key, and that without each further ending: X_soft_exudates, X_soft, X."""
    cores = [name.core]
    while parts := split_ending(cores[-1]):
        cores.append(parts[0])
    return [_key(name, core) for core in cores]


def _numbered_channels(images: list[Name], described_count: int) -> set[Path]:
    """The files whose ending is nnU-Net's channel number. In amos_0006 or a video's frames it numbers the case."""
    by_base: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    for name in images:
        if (parts := split_ending(name.core)) and parts[1].isdigit():
            folder = name.path.absolute().parent
            if folder.name in _NNUNET_FOLDERS:
                by_base[folder, parts[0]][parts[1]] = name.file
    from_zero = defaultdict(list)
    for (folder, base), files in by_base.items():
        if "0000" in files and len(files) <= max(_MAX_NUMBERED_CHANNELS, described_count):
            from_zero[folder].append(base)
    # A lone X_0000, X_0001 is one case only if X ends in a number too, or dataset.json lists as many channels.
    folders = {
        folder
        for folder, (base, *others) in from_zero.items()
        if others or base[-1].isdigit() or len(by_base[folder, base]) in (1, described_count)
    }
    return {file for (folder, _), files in by_base.items() if folder in folders for file in files.values()}


def _group_channels(
    images: list[Name], masks: list[Name], known_channels: set[str], numbered: set[Path], root: Path
) -> list[_Draft]:
    """Join the files that are channels of one case: X_t1 with X_t2, X_0000 with X_0001, or a case folder's files."""
    mask_keys = {_key(mask) for mask in masks}
    masked_keys = mask_keys.intersection(map(_key, images))
    drafts: dict[object, _Draft] = {}
    for name in images:
        base = name.core
        channel = ONLY_CHANNEL
        parts = split_ending(name.core)
        is_channel = name.file in numbered or _is_channel(name, parts, mask_keys, known_channels)
        is_beside_whole = _base_key(name) in masked_keys  # X_overlay is no channel of X.
        if parts and is_channel and _key(name) not in mask_keys and not is_beside_whole:
            base, channel = parts
        elif folded(name.core) in known_channels or (name.core and _key(name, "") in mask_keys):
            folder = (name.folders or (root.resolve().name,))[-1]
            base = ""
            if folded(name.core) != folded(folder):
                channel = parts[1] if parts else name.core
        key: object = _key(name, base)
        if key in drafts and (channel in drafts[key].images or ONLY_CHANNEL in (channel, *drafts[key].images)):
            key = name.file  # Two files of one name are two cases, and neither may replace the other.
        drafts.setdefault(key, _Draft(name, base, {})).images[channel] = name.file
    # One file a case, each named differently: the names belong to the cases and not to a channel.
    channels = [channel for draft in drafts.values() for channel in draft.images]
    if len(channels) == len(drafts) == len(set(channels)) and not known_channels & set(map(folded, channels)):
        for draft in drafts.values():
            draft.images = {ONLY_CHANNEL: draft.name.file}
    return list(drafts.values())


def _is_channel(name: Name, parts: tuple[str, str] | None, mask_keys: set[_Key], known_channels: set[str]) -> bool:
    if parts is None:
        return False
    base, ending = parts
    if _key(name, base) in mask_keys or folded(ending) in known_channels:
        return True
    return not ending.isdigit() and folded(base) == folded(name.path.absolute().parent.name)


def _attach_masks(drafts: list[_Draft], masks: list[Name]) -> list[str]:
    by_key, by_base = defaultdict(list), defaultdict(list)
    for draft in drafts:
        by_key[_key(draft.name, draft.base)].append(draft)
        by_base[folded(draft.base)].append(draft)
    exact = {_key(mask) for mask in masks}
    image_folders = {folders for folders, _ in by_key}
    numbered_images = {folded(base) for base, number in map(split_number, by_base) if number is not None}

    def owners_of(mask: Name) -> list[_Draft] | None:
        whole, *shortened = _shortened_keys(mask)
        keys = [whole, *takewhile(lambda key: key not in exact, shortened), _key(mask, "")]
        if mask.folders and not mask.core:  # c1/mask goes with c1/c1_t1.
            keys.append(_key(mask, mask.folders[-1]))
        choices = [by_key.get(key) for key in keys]
        if mask.core and mask.folders not in image_folders:  # Two trees, whose folders have different names.
            choices += [_nearest(by_base.get(core, []), mask) for _, core in (whole, *shortened)]
        return next(filter(None, choices), None)

    stray = []
    for mask in masks:
        owners = owners_of(mask)
        base, number = split_number(mask.core)
        if not owners and number is not None and folded(base) not in numbered_images:  # masks/X_2 is a part of X's.
            owners = owners_of(replace(mask, core=parse_stem(base)[0]))
        if not owners:
            stray.append(f"{mask.file}: this mask has no image of its name. Add the image, or remove the mask.")
        elif len(owners) > 1:
            listed = ", ".join(str(draft.name.file) for draft in owners)
            stray.append(f"{mask.file}: it fits several images ({listed}). Keep one, or list the pairs in a CSV.")
        for draft in owners or ():
            draft.masks.append(mask.file)
    return stray


def _nearest(drafts: list[_Draft], mask: Name) -> list[_Draft]:
    """Of images with one name, those whose folders the mask's path holds too, as train/EX/1.png holds train."""
    return [draft for draft in drafts if {*draft.name.folders} <= {*mask.folders}] or drafts


def _cases(drafts: list[_Draft], root: Path, channel_names: dict[str, str]) -> list[Case]:
    def namesake(draft: _Draft) -> Path:
        """A path whose stem is the case's name."""
        folders = draft.name.folders
        file = draft.name.path
        if not draft.base:
            return root.resolve().joinpath(*folders[:-1], f"{folders[-1] if folders else root.resolve().name}.nii")
        return root.joinpath(*folders, (stem(file) if ONLY_CHANNEL in draft.images else draft.base) + extension(file))

    return [
        Case(
            name=name,
            images={channel_names.get(channel, channel): path for channel, path in draft.images.items()},
            mask=draft.masks[0] if draft.masks else None,
            split=draft.name.split,
            further_masks=tuple(draft.masks[1:]),
        )
        for draft, name in zip(drafts, distinct_names([namesake(draft) for draft in drafts]), strict=True)
    ]


def _read_description(root: Path) -> tuple[dict[str, str], dict[int, str]]:
    """Channel and class names from the dataset.json of the Decathlon and nnU-Net layouts."""
    inside = root.resolve().name.startswith(("imagesT", "imagesVal", "labelsT", "labelsVal"))
    path = (root.resolve().parent if inside else root) / "dataset.json"
    if not path.is_file():
        return {}, _roboflow_classes(root)
    try:
        description = json.loads(path.read_text(encoding="utf-8-sig"))
        channels = description.get("channel_names", description.get("modality", {}))
        channel_names = {f"{int(index):04d}": str(name) for index, name in channels.items()}
        # The Decathlon maps numbers to names, and nnU-Net names to numbers.
        labels = [pair if pair[0].isdigit() else pair[::-1] for pair in description.get("labels", {}).items()]
        class_names = {int(value): str(name) for value, name in labels if str(value).isdigit()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"{path}: not a valid data set description ({error}). Correct or remove it.") from error
    if len(set(channel_names.values())) < len(channel_names):
        channel_names = {}
    return channel_names, class_names


def _roboflow_classes(root: Path) -> dict[int, str]:
    """Roboflow's export of masks names their values in each split's _classes.csv."""
    table = next(filter(Path.is_file, (root / "_classes.csv", root / "train/_classes.csv")), None)
    if table is None:
        return {}
    (_, header), *rows = read_rows(table, bool, "it is empty. Remove it.")
    if list(map(plain_title, header)) != ["pixelvalue", "class"]:
        return {}
    return {int(row[0]): row[1] for _, row in rows if row[0].isdecimal() and len(row) > 1}
