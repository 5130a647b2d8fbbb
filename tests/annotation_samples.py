"""One small set of shapes, in each tool's format, with the masks that they stand for."""

import base64
import io
import json

import numpy as np
import PIL.Image
from pycocotools import mask as coco_masks
from samples import save

from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.channels import read_case_image
from speckseg.data.labels.case_classes import read_case_classes

HEIGHT, WIDTH = SIZE = 24, 40
NAMES = ("polyp", "ulcer")


def boxes(number):
    """(class, left, top, right, bottom) in pixel edges. The first image is healthy."""
    return [("polyp", 2 + number, 3, 9 + number, 10), ("ulcer", 20, 12, 30 + number, 20)][:number]


def truth(number):
    mask = np.zeros(SIZE, np.uint8)
    for name, left, top, right, bottom in boxes(number):
        mask[top:bottom, left:right] = NAMES.index(name) + 1
    return mask


def corners(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def write_images(folder, count=4, ending=".png"):
    for number in range(count):
        save(folder / f"f{number}{ending}", np.random.default_rng(number).integers(0, 255, SIZE, np.uint8))
    return range(count)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def coco(numbers, as_runs=False):
    annotations = []
    for number in numbers:
        for name, *box in boxes(number):
            outline = [np.ravel(corners(*box)).tolist()]
            if as_runs:
                runs = coco_masks.encode(np.asfortranarray(truth(number) == NAMES.index(name) + 1, np.uint8))
                outline = runs | {"counts": runs["counts"].decode()}
            entry = {"id": len(annotations) + 1, "image_id": number, "category_id": NAMES.index(name) + 1}
            annotations.append(entry | {"segmentation": outline, "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]]})
    return {
        "images": [{"id": n, "file_name": f"f{n}.png", "height": HEIGHT, "width": WIDTH} for n in numbers],
        "annotations": annotations,
        "categories": [{"id": number, "name": name} for number, name in enumerate(("parent", *NAMES))],
    }


def write_coco(root):
    write(root / "annotations/instances_default.json", coco(write_images(root / "images/default")))


def write_coco_runs(root):
    write(root / "_annotations.coco.json", coco(write_images(root), as_runs=True))


def write_yolo(root):
    write(root / "data.yaml", "train: ../train/images\nnc: 2\nnames: ['polyp', 'ulcer']\n")
    for number in write_images(root / "train/images")[1:]:
        lines = []
        for name, left, top, right, bottom in boxes(number):
            shares = np.divide(corners(left, top, right - 1, bottom - 1), (WIDTH, HEIGHT)).ravel()
            lines.append(f"{NAMES.index(name)} {' '.join(f'{share:.6f}' for share in shares)}\n")
        write(root / f"train/labels/f{number}.txt", "".join(lines))


def labelme(shapes):
    listed = [dict(zip(("label", "shape_type", "points", "mask"), shape, strict=False)) for shape in shapes]
    return {"shapes": listed, "imagePath": "..\\old name.png", "imageHeight": HEIGHT, "imageWidth": WIDTH}


def write_labelme(root):
    for number in write_images(root):
        shapes = []
        for name, left, top, right, bottom in boxes(number):
            if name == "polyp":
                shapes.append((name, "polygon", corners(left, top, right - 1, bottom - 1)))
            else:
                PIL.Image.new("1", (right - left, bottom - top), 1).save(png := io.BytesIO(), "PNG")
                extent = [[left, top], [right - 1, bottom - 1]]
                shapes.append((name, "mask", extent, base64.b64encode(png.getvalue()).decode()))
        write(root / f"f{number}.json", labelme(shapes))


def cvat(body):
    labels = "".join(f"<label><name>{name}</name></label>" for name in NAMES)
    size = f"<original_size><width>{WIDTH}</width><height>{HEIGHT}</height></original_size>"
    return f"<annotations><meta><task><labels>{labels}</labels>{size}</task></meta>{body}</annotations>"


def write_cvat(root):
    body = ""
    for number in write_images(root / "images"):
        body += f'<image name="f{number}.png" width="{WIDTH}" height="{HEIGHT}">'
        for name, left, top, right, bottom in boxes(number):
            if name == "polyp":
                points = ";".join(f"{x},{y}" for x, y in corners(left, top, right, bottom))
                body += f'<polygon label="{name}" points="{points}"/>'
            else:
                width, height = right - left + 1, bottom - top
                runs = ", ".join([f"1, {width - 1}"] * height)
                place = f'left="{left - 1}" top="{top}" width="{width}" height="{height}"'
                body += f'<mask label="{name}" rle="{runs}" {place}/>'
        body += "</image>"
    write(root / "annotations.xml", cvat(body))


def feature(name, kind, coordinates):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}


def write_qupath(root):
    for number in write_images(root / "images"):
        features = [feature(name, "Polygon", [corners(*box)]) for name, *box in boxes(number)]
        write(root / f"export/f{number}.png.geojson", {"type": "FeatureCollection", "features": features})


def run_lengths(mask):
    edges = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def write_kaggle(root):
    rows = [
        f"f{number}.png_{name},{run_lengths(truth(number) == value)}\n"
        for number in write_images(root / "train_images")
        for value, name in enumerate(NAMES, 1)
    ]
    write(root / "train.csv", "Image_Label,EncodedPixels\n" + "".join(rows))
    write(root / "sample_submission.csv", "Image_Label,EncodedPixels\nx.png_polyp,1 1\n")


def write_voc_polygons(root):
    for number in write_images(root):
        objects = ""
        for name, *box in boxes(number):
            points = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(corners(*box), 1))
            objects += f"<object><name>{name}</name><polygon>{points}</polygon></object>"
        write(root / f"f{number}.xml", f"<annotation>{objects}</annotation>")


def write_cvat_masks(root):
    write(
        root / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\npolyp:9,9,200::\nulcer:250,9,9::"
    )
    colours = np.array([(0, 0, 0), (9, 9, 200), (250, 9, 9)], np.uint8)
    for number in write_images(root / "JPEGImages"):
        for folder in ("SegmentationClass", "SegmentationObject"):
            save(root / folder / f"f{number}.png", colours[truth(number)])


def write_class_folders(root):
    for number in write_images(root / "images"):
        for value, name in enumerate(NAMES, 1):
            save(root / "masks" / name / f"f{number}.png", (truth(number) == value) * np.uint8(255))


WRITERS = (
    *(write_coco, write_coco_runs, write_yolo, write_labelme, write_cvat, write_qupath, write_kaggle),
    *(write_voc_polygons, write_cvat_masks, write_class_folders),
)


def audited(source, label=None, missing_masks=None):
    return audit_dataset(source, label, None, [], None, missing_masks=missing_masks)


def class_maps(audit):
    """Each case's classes, as the training reads them."""
    return {case.name: read_case_classes(case, audit.labels, read_case_image(case).grid)[0] for case in audit.cases}
