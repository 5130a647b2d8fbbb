"""Measure registration and `follow` on real scans with known moves and changes. Times are CPU time.

python benchmarks/follow_up.py DATA [registration] [strangers] [statuses] [photographs] [real]
"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import SimpleITK
from scipy import ndimage
from scipy.spatial.transform import Rotation

import speckseg
from speckseg.core.grid import LPS_TO_RAS
from speckseg.io.files import write_image
from speckseg.preprocessing.registration.registering import register
from speckseg.preprocessing.registration.sketch import Sketch
from speckseg.preprocessing.regridding import interpolated, mapped, translation

DATA = Path(sys.argv[1])
TOUCHING = np.ones((3, 3, 3))


def random_move(random, degrees, mm):
    axis, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    move = translation(mm * direction)
    move[:3, :3] = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    return move


def reference(name):
    """An ITK transform as a matrix in RAS."""
    transform = SimpleITK.ReadTransform(str(DATA / f"ms/two-visits/{name}.txt"))
    origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4)[:, 1:].tolist())
    matrix = translation(origin)
    matrix[:3, :3] = (ends - origin).T
    return LPS_TO_RAS @ matrix @ LPS_TO_RAS


def registration():
    names = "study1_FLAIR", "study2_FLAIR", "study1_T1W"
    first, second, t1 = (speckseg.read_image(DATA / f"ms/two-visits/{name}.nii.gz") for name in names)
    to_second = reference("study2_FLAIR_to_common_space") @ np.linalg.inv(reference("study1_FLAIR_to_common_space"))
    head = np.argwhere(first.upright()[0] > first.array.mean())
    random = np.random.default_rng(0)
    pairs = ("second visit", second, to_second), ("T1", t1, reference("study1_T1W_intrastudy_to_FLAIR"))
    for (name, image, truth), (degrees, mm) in itertools.product(pairs, [(0, 0), (15, 60), (15, 60), (45, 200)]):
        move = random_move(random, degrees, mm)
        moved = speckseg.Image(image.array, move @ image.affine)
        started = time.process_time()
        found = register(Sketch.of(first), Sketch.of(moved))
        seconds = time.process_time() - started
        errors = moved.grid.world(mapped(found.matrix, head)) - mapped(move @ truth, first.grid.world(head))
        error_mm = np.linalg.norm(errors, axis=1).mean()
        print(f"{name}, +{mm} mm, +{degrees} deg: {error_mm:.2f} mm, agreement {found.agreement:.0%}, {seconds:.1f} s")


def strangers():
    """Pairs that must be refused."""
    for names in (
        ("ms/mslesseg/P14/T1/P14_T1_FLAIR.nii.gz", "ms/mslesseg/P18/T1/P18_T1_FLAIR.nii.gz"),
        ("ms/ljubljana/patient07/FLAIR.nii.gz", "ms/ljubljana/patient26/FLAIR.nii.gz"),
        ("ms/two-visits/study1_FLAIR.nii.gz", "ms/mslesseg/P39/T1/P39_T1_FLAIR.nii.gz"),
        ("formats/nrrd/CTChest4.nrrd", "formats/nifti/example_ct_sm.nii.gz"),
        ("idrid/images/IDRiD_03.jpg", "idrid/images/IDRiD_04.jpg"),
    ):
        try:
            found = register(*(Sketch.of(speckseg.read_image(DATA / name)) for name in names))
            print(*names, f"ACCEPTED at {found.agreement:.0%}")
        except speckseg.InputError as error:
            print(*names, error)


def changed(image, mask, random, ball_radii):
    """Removes, grows and adds lesions in both upright arrays. Gives numbers before and after, and each one's status."""
    before, count = ndimage.label(mask, TOUCHING)
    after = before.copy()
    tissue = image[0] > image[0].mean()
    statuses = dict.fromkeys(range(1, count + 1), "stable")
    boxes = ndimage.find_objects(before)
    for number in random.permutation(count)[: count // 3] + 1:
        box = tuple(slice(max(0, side.start - 40), side.stop + 40) for side in boxes[number - 1])
        lesion = before[box] == number
        distances = ndimage.distance_transform_edt(~lesion)
        radius = (lesion.sum() / np.pi) ** (1 / 2) if len(mask) == 1 else (lesion.sum() * 3 / 4 / np.pi) ** (1 / 3)
        margin = max(1.5, 0.3 * radius)
        around = image[:, *box][:, (distances > 1) & (distances < 4)].mean(axis=1, keepdims=True)
        if random.random() < 0.5:
            image[:, *box][:, lesion] = around
            after[box][lesion] = 0
            statuses[number] = "gone"
        elif set(np.unique(after[box][distances <= margin + 3])) <= {0, number}:  # Otherwise it would merge.
            image[:, *box][:, distances <= margin] = image[:, *box][:, lesion].mean(axis=1, keepdims=True)
            after[box][distances <= margin] = number
            statuses[number] = "grown"
    lesion_value = image[:, mask > 0].mean(axis=1, keepdims=True)
    free = np.argwhere(tissue)
    while len(statuses) < count + 8:
        centre, radius = free[random.integers(len(free))], random.uniform(*ball_radii)
        box = tuple(slice(max(0, along - int(radius) - 8), along + int(radius) + 9) for along in centre)
        if tissue[box].all() and not (before[box].any() or after[box].any()):
            places = np.moveaxis(np.indices(tissue[box].shape), 0, -1) + [side.start for side in box]
            ball = np.linalg.norm(places - centre, axis=-1) <= radius
            statuses[len(statuses) + 1] = "new"
            after[box][ball] = len(statuses)
            image[:, *box][:, ball] = lesion_value
    return before, after, statuses


def score(name, visits, before, after, statuses):
    """`visits` holds two images with their masks. `before` and `after` are upright, and number the true lesions."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        suffix = ".png" if visits[0].affine is None else ".nii"
        rows = ["group,date,image,mask"]
        for year, image, numbers in zip((2020, 2021), visits, (before, after), strict=True):
            write_image(image, folder / f"{year}{suffix}")
            write_image(image.like((numbers > 0).astype(np.uint8)), folder / f"{year}-mask{suffix}")
            rows.append(f"a,{year}-01-01,{year}{suffix},{year}-mask{suffix}")
        (folder / "visits.csv").write_text("\n".join(rows))
        started = time.process_time()
        done = speckseg.follow(folder / "visits.csv", folder / "out")
        seconds = time.process_time() - started
        ending = ".png" if suffix == ".png" else ".nii.gz"
        given = [
            speckseg.read_image(folder / f"out/patients/a/{year}-01-01{ending}").upright()[0] for year in (2020, 2021)
        ]
    true_numbers = {}
    for found, numbers in zip(given[::-1], (after, before), strict=True):
        true_numbers |= dict(zip(found[numbers > 0].tolist(), numbers[numbers > 0].tolist(), strict=True))
    later = [change for change in done.changes if change.date == "2021-01-01"]
    outcomes = Counter((statuses[true_numbers[change.lesion]], change.status) for change in later)
    wrong = {f"{truth} as {status}": count for (truth, status), count in outcomes.items() if truth != status}
    right = len(later) - sum(wrong.values())
    print(
        f"{name}: {right} of {len(later)} right, {seconds:.1f} s. Wrong: {wrong}. Truth: {Counter(statuses.values())}"
    )


def statuses():
    grids = ("1 mm", (1, 1, 1)), ("0.8 mm", (0.8, 0.8, 0.8)), ("3 mm slices", (3, 0.9, 0.9))
    for seed, (visit, (name, spacing)) in enumerate(itertools.product(("T1", "T2", "T3"), grids), 100):
        random = np.random.default_rng(seed)
        image, mask = (
            speckseg.read_image(DATA / f"ms/mslesseg/P14/{visit}/P14_{visit}_{kind}.nii.gz")
            for kind in ("FLAIR", "MASK")
        )
        voxels = image.upright().astype(np.float32)
        before, after, truth = changed(voxels, mask.upright()[0], random, (2, 4))
        # The patient lies otherwise in the scanner, whose own grid then samples the changed head anew.
        shape = tuple(np.rint(image.grid.extent / spacing).astype(int).tolist())
        to_first = translation(image.grid.extent / 2) @ random_move(random, 12, 6) @ np.diag([*spacing, 1])
        to_first = to_first @ translation(-np.array(shape) / 2)
        values = interpolated(voxels[0], to_first, shape, 0)
        values *= 1.3 * random.normal(1, 0.03, shape)
        affine = translation([30, -40, 20]) @ image.grid.affine @ np.diag([*spacing, 1])
        after = interpolated(after, to_first, shape, 0, nearest=True)
        kept = set(np.unique(after).tolist())
        truth = {number: status if number in kept else "gone" for number, status in truth.items()}
        score(f"P14 {visit}, {name}", (image, speckseg.Image(values, affine)), before, after, truth)


def photographs():
    for seed, number in enumerate((5, 21, 37)):
        random = np.random.default_rng(seed)
        image = speckseg.read_image(DATA / f"idrid/images/IDRiD_{number:02}.jpg")
        mask = speckseg.read_image(DATA / f"idrid/masks/IDRiD_{number:02}_MA.png", palette_indices=True)
        pixels = image.upright().copy()
        before, after, truth = changed(pixels, mask.upright()[0], random, (6, 12))
        height, width = image.array.shape[:2]
        move = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-20, 20), random.uniform(0.85, 1.15))
        move[:, 2] += random.uniform(-400, 400, 2)
        # The camera's frame stays put, and the light falls otherwise.
        frame = (image.array[..., 0] > 25).astype(np.uint8)
        light = frame * np.linspace(0.7, 1, width, dtype=np.float32)
        moved = cv2.warpAffine(np.moveaxis(pixels[:, 0], 0, -1), move, (width, height)) * light[..., None]
        after = cv2.warpAffine(after[0].astype(np.uint16), move, (width, height), flags=cv2.INTER_NEAREST) * frame
        kept = set(np.unique(after).tolist())
        for lesion, box in enumerate(ndimage.find_objects(before), 1):
            column, row = np.rint(move @ [box[2].start, box[1].start, 1]).astype(int)
            if lesion not in kept and not (0 <= row < height and 0 <= column < width and frame[row, column]):
                truth[lesion] = "unseen"
        score(f"IDRiD {number}", (image, speckseg.Image(moved.astype(np.uint8))), before, after[None], truth)


def real():
    """The data set gives no dates, so these are a year apart."""
    with tempfile.TemporaryDirectory() as scratch:
        stems = [DATA.resolve() / f"ms/mslesseg/P14/T{visit}/P14_T{visit}" for visit in (1, 2, 3)]
        rows = [f"P14,{2020 + year}-01-01,{stem}_FLAIR.nii.gz,{stem}_MASK.nii.gz" for year, stem in enumerate(stems)]
        Path(scratch, "visits.csv").write_text("\n".join(["group,date,image,mask", *rows]))
        started = time.process_time()
        for load in speckseg.follow(Path(scratch, "visits.csv"), Path(scratch, "out")).loads:
            print(load.lesions, f"{load.total_size:.0f} mm3", load.agreement, load.statuses)
        print(f"{time.process_time() - started:.1f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (registration, strangers, statuses, photographs, real)}
    for name in sys.argv[2:] or parts:
        parts[name]()
