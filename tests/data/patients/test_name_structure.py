import pytest
from case_samples import code, grouped, groups_of, partition
from hypothesis import given, settings
from hypothesis import strategies as st

from speckseg.data.layouts.discovery import find_dataset

PEOPLE = ("adams", "baker", "clark", "davis", "evans", "frank", "green", "hill", "irwin", "jones", "king", "lee")
TOWNS = ("Boston", "Lyon", "Porto")
SITES = ("2013", "CBICA", "TCIA01", "TCIA02", "TCIA03", "TCIA04", "TCIA05", "TMC")


def date(patient, image):
    return f"20{10 + image}-{1 + patient % 12:02d}-{1 + (7 * patient + image) % 28:02d}"


# Each gives the path of a patient's nth image.
REPEATED = {
    "BraTS 2023": lambda p, n: f"BraTS-GLI-{p:05d}-{n:03d}/BraTS-GLI-{p:05d}-{n:03d}-t1c.nii.gz",
    "autoPET": lambda p, n: f"PETCT_{code(p)}/0{n + 1}-20-2003-NA-PET-CT-9{p}{n}/SUV.nii.gz",
    "autoPET, flat": lambda p, n: f"fdg_{code(p)}_0{n + 1}-20-2003-NA-PET-CT-9{p}{n}_0000.nii.gz",
    "BIDS": lambda p, n: f"sub-zh{p:02d}/ses-0{n}/anat/sub-zh{p:02d}_ses-0{n}_T2w.nii.gz",
    "BIDS with letters": lambda p, n: f"sub-{PEOPLE[p]}_ses-{'abc'[n]}_T2w.nii.gz",
    "visit folders": lambda p, n: f"P{3 * p}/T{n + 1}/P{3 * p}_T{n + 1}_FLAIR.nii.gz",
    "nodules": lambda p, n: f"LIDC-IDRI-{7 * p:04d}_R_{n + p % 3}.nii.gz",
    "visits in the middle": lambda p, n: f"Zmap_MGHNICU_{9 * p:03d}-VISIT_0{n}-ADC_smooth2mm_clipped10.mha",
    "eyes": lambda p, n: f"{p + 10}_{('left', 'right', 'left_2')[n]}.jpg",
    "eyes without a gap": lambda p, n: f"Image_{p:02d}{('L', 'R', 'R2')[n]}.jpg",
    "a folder for each eye": lambda p, n: f"{('OD', 'OS', 'left')[n]}/{p:03d}.jpg",
    "mammograms": lambda p, n: f"Mass_P_{p:05d}_{('LEFT_CC', 'LEFT_MLO', 'RIGHT_CC')[n]}.png",
    "slices": lambda p, n: f"liver_{p}_slice_{40 * p + n}.png",
    "bare slices": lambda p, n: f"{p:03d}_{n}.png",
    "slices first": lambda p, n: f"slice{n + p}_case{p}.png",
    "slices of sites' patients": lambda p, n: f"TCGA_{('CS', 'DU')[p % 2]}_{4000 + 37 * p}_1996090{p % 9 + 1}_{n}.tif",
    "dates": lambda p, n: f"{PEOPLE[p]}_{date(p, n)}.nii.gz",
    "dates first": lambda p, n: f"{date(p, n).replace('-', '')}_AB{p:03d}.nii.gz",
    "visits first": lambda p, n: f"{('baseline', 'followup', 'week12')[n]}/{p}.nii.gz",
    "an ending on later visits": lambda p, n: f"k{p}{('', '_followup', '_b')[n]}.png",
    "a letter for each visit": lambda p, n: f"{10050 + p}{'ABC'[n]}.nii.gz",
    "no gaps": lambda p, n: f"p{p:03d}v{n:02d}s001.png",
    "a camera's numbers": lambda p, n: f"K{p}/IMG_{1000 + 3 * p + n}.jpg",
    "hospitals": lambda p, n: f"{TOWNS[p % 3]}/case{p // 3}/scan{n}.nii.gz",
    "a year first": lambda p, n: f"patient_2021_{p:04d}_{n}.png",
}


NEED_FIVE_PATIENTS = {
    "studies as the only number": lambda p, n: f"visit_{p:03d}_{n}.png",
    "a running number first": lambda p, n: f"{12 * n + p:04d}_AB{p}.png",
    "numbered folders of visits": lambda p, n: f"scan{n}/K{p:03d}.nii.gz",
    "frames before their video": lambda p, n: f"frame_{n:04d}_video{p}.png",
    "a counter before the patient": lambda p, n: f"{n}_P{p:03d}.png",
    "people's folders": lambda p, n: f"{PEOPLE[p]}/{n}.png",
    "one patient in two classes": lambda p, n: f"{('benign', 'malignant', 'cyst')[n]}/AB{7 * p}_{n}.png",
}
SEPARATE = {
    "numbers": lambda n: f"{n}.png",
    "a prefix": lambda n: f"hippocampus_{n:03d}.nii.gz",
    "sites in names": lambda n: "{0}/{0}_t1ce.nii.gz".format(f"Brats18_{SITES[n % 8]}_{100 + 7 * n}_1"),
    "frames": lambda n: f"polyp_frame_{n:04d}.png",
    "slices alone": lambda n: f"slice_{n}.png",
    "hashes": lambda n: f"cju{code(n, 22)}.jpg",
    "UIDs": lambda n: f"1.3.6.1.4.{(14519, 9328, 5962)[n % 3]}.5.{10**9 + 977 * n}.mha",
    "two hospitals": lambda n: f"H{n % 2 + 1}/{n // 2:03d}.png",
    "three hospitals": lambda n: f"{TOWNS[n % 3]}/case_{n // 3:03d}.png",
    "hospitals' frames": lambda n: f"center{n % 3}/frame_{n // 3}.png",
    "six sites": lambda n: f"site_{'ABCDEF'[n % 6]}/{n // 6}.nii.gz",
    "classes": lambda n: "{0}/{0} ({1}).png".format(("benign", "malignant", "normal")[n % 3], n // 3),
    "years": lambda n: f"{2019 + n % 3}_{n // 3:03d}.png",
    "a camera's times": lambda n: f"IMG_2021030{n % 3 + 1}_10{n:02d}00.jpg",
    "dates alone": lambda n: f"{TOWNS[n % 3]}/{date(n, n)}.jpg",
    "test sets": lambda n: (
        f"train/image/{n}.png" if n < 9 else f"test/{('A-30', 'A-Clinic', 'A-Colon', 'B-Lab')[n % 4]}/images/{n}.png"
    ),
    "a few odd names": lambda n: f"{PEOPLE[n]}.png" if n < 6 else f"scan_{n}.png",
}


@pytest.mark.parametrize("scheme", REPEATED | NEED_FIVE_PATIENTS)
@settings(max_examples=10, derandomize=True)
@given(st.lists(st.integers(1, 3), min_size=10, max_size=12).filter(lambda counts: sum(counts) > 16), st.randoms())
def test_a_patients_images_form_one_group(scheme, counts, random):
    images = [(patient, number) for patient, count in enumerate(counts) for number in range(count)]
    random.shuffle(images)
    paths = [(REPEATED | NEED_FIVE_PATIENTS)[scheme](*image) for image in images]
    assert groups_of(grouped(paths)) == partition(patient for patient, _ in images)


@pytest.mark.parametrize("scheme", REPEATED)
def test_three_patients_are_told_apart_too(scheme):
    images = [(patient, number) for patient in (0, 3, 6) for number in range(3)]
    assert groups_of(grouped([REPEATED[scheme](*image) for image in images])) == partition(p for p, _ in images)


def test_many_folders_without_a_pattern_are_patients():
    images = list(enumerate(("ann", "bob2", "17", "x-y", "K4") * 12))
    groups = groups_of(grouped([f"{folder}/IMG_{number}.jpg" for number, folder in images]))
    assert groups == partition(folder for _, folder in images)


@pytest.mark.parametrize("scheme", SEPARATE)
@pytest.mark.parametrize("count", [45, 59])
def test_separate_cases_stay_separate(scheme, count):
    assert len(groups_of(grouped(list(map(SEPARATE[scheme], range(count)))))) == count


@pytest.mark.parametrize("table", ["lidc/folds.csv", "bonbid/folds.csv", "ms/cases.csv", "brats/folds.csv"])
def test_real_names_give_the_listed_patients(real_data, table):
    listed = find_dataset(real_data / table).cases
    assert groups_of(grouped([str(case.first_image) for case in listed])) == groups_of(listed)
