"""Generated DICOM, written with pydicom alone."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from speckseg import read_image
from speckseg.io.dicom.seg_writer import write_segmentation

LPS = np.diag([-1.0, -1, 1, 1])
AFFINE = LPS @ np.array([[1.0, 0, 0, -10], [0, 1, 0, 5], [0, 0, 1.5, 30], [0, 0, 0, 1]])
SECRET = "Zebulon"


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def numbers(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def instance(storage, **values):
    dataset = item(SOPClassUID=storage, SOPInstanceUID=uid.generate_uid(), **values)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def with_pixels(dataset, frames, photometric="MONOCHROME2", bits=None):
    dataset.set_pixel_data(
        np.ascontiguousarray(frames), photometric, bits or 8 * frames.itemsize, generate_instance_uid=False
    )
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def plane(affine, number):
    """The position, orientation and pixel spacing of one slice."""
    lps = LPS @ affine
    spacing = np.linalg.norm(lps[:3, :2], axis=0)
    return numbers((lps @ [0, 0, number, 1])[:3]), numbers((lps[:3, :2] / spacing).T), numbers(spacing[::-1])


def identity(patient="1", study=None):
    names = {
        "PatientName": f"{SECRET}^{patient}",
        "PatientID": f"{SECRET}{patient}",
        "Modality": "CT",
        "SeriesNumber": 3,
    }
    uids = {key: uid.generate_uid() for key in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    return names | uids | ({"StudyInstanceUID": study} if study else {})


def slices(array, affine=AFFINE, **values):
    """From (columns, rows, slices). Instance numbers run against the positions."""
    shared, found = identity() | values, []
    for number in range(array.shape[2]):
        position, orientation, spacing = plane(affine, number)
        geometry = {"ImagePositionPatient": position, "ImageOrientationPatient": orientation, "PixelSpacing": spacing}
        dataset = instance(uid.CTImageStorage, InstanceNumber=(7 * number) % array.shape[2], **geometry | shared)
        found.append(with_pixels(dataset, array[:, :, number].T))
    return found


def write_series(folder, datasets, prefix="IM"):
    for name, dataset in zip(np.random.default_rng(0).permutation(len(datasets)), datasets, strict=True):
        save(dataset, folder / f"{prefix}{name}")
    return folder


def frame_groups(dataset, affine, slice_numbers):
    _, orientation, spacing = plane(affine, 0)
    measures = item(PixelSpacing=spacing, SliceThickness=numbers(np.linalg.norm(affine[:3, 2]))[0])
    dataset.SharedFunctionalGroupsSequence = [
        item(PlaneOrientationSequence=[item(ImageOrientationPatient=orientation)], PixelMeasuresSequence=[measures])
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=plane(affine, number)[0])]) for number in slice_numbers
    ]
    return dataset


def enhanced(array, affine=AFFINE):
    """One file, with its frames shuffled."""
    order = np.random.default_rng(1).permutation(array.shape[2])
    dataset = with_pixels(instance(uid.EnhancedCTImageStorage, **identity()), array.T[order])
    return frame_groups(dataset, affine, order)


def seg(masks, source=None, affine=AFFINE):
    """A binary DICOM-SEG of {name: mask}, without its empty frames."""
    frames = [
        (n, k, mask[:, :, k].T) for n, mask in enumerate(masks.values(), 1) for k in np.flatnonzero(mask.any((0, 1)))
    ]
    dataset = instance(uid.SegmentationStorage, Modality="SEG", SegmentationType="BINARY")
    with_pixels(dataset, np.array([frame for *_, frame in frames], np.uint8))
    dataset.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0})
    dataset.PixelData = np.packbits([frame for *_, frame in frames], bitorder="little").tobytes()
    frame_groups(dataset, affine, [k for _, k, _ in frames])
    for group, (number, *_) in zip(dataset.PerFrameFunctionalGroupsSequence, frames, strict=True):
        group.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=number)]
    dataset.SegmentSequence = [item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(masks, 1)]
    if source:
        dataset.ReferencedSeriesSequence = [item(SeriesInstanceUID=source[0].SeriesInstanceUID)]
    return dataset


def rtstruct(outlines, source=None, affine=AFFINE):
    """From {name: [polygon of (column, row, slice) indices]}."""

    def contour(polygon):
        points = np.column_stack([polygon, np.ones(len(polygon))]) @ (LPS @ affine).T
        return item(
            ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(polygon), ContourData=numbers(points[:, :3])
        )

    dataset = instance(uid.RTStructureSetStorage, Modality="RTSTRUCT")
    dataset.StructureSetROISequence = [item(ROINumber=n, ROIName=name) for n, name in enumerate(outlines, 1)]
    dataset.ROIContourSequence = [
        item(ReferencedROINumber=n, ContourSequence=list(map(contour, polygons)))
        for n, polygons in enumerate(outlines.values(), 1)
    ]
    if source:
        study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=source[0].SeriesInstanceUID)])
        dataset.ReferencedFrameOfReferenceSequence = [item(RTReferencedStudySequence=[study])]
    return dataset


def box(low, high, slice_number):
    return [(x, y, slice_number) for x, y in ((low, low), (high, low), (high, high), (low, high))]


def same_in_the_world(first, second):
    return first.grid.matches(second.grid) and np.array_equal(first.upright(), second.upright())


def encapsulated(dataset, syntax, frame):
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([bytes(frame)])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    return dataset


VOLUME = np.random.default_rng(0).integers(-1000, 1000, (9, 7, 6)).astype(np.int16)
SCAN = np.random.default_rng(0).integers(0, 1000, (8, 6, 5)).astype(np.uint16)
CORONAL = AFFINE[[0, 2, 1, 3]] @ np.diag([2, 3, 1, 1])


def assert_a_seg_lies_on(image, path):
    mask = image.like((image.upright()[0] > image.array.mean()).astype(np.uint8))
    write_segmentation(mask, ["lesion"], path)
    assert same_in_the_world(read_image(path), mask)
