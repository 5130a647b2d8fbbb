"""Pascal VOC's XML, one file an image: boxes, and the polygons that Roboflow and CVAT add to it."""

from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from speckseg.data.annotations.parsing import as_name, as_points, as_size, naming_entry, read_xml
from speckseg.data.annotations.runs import polygon_pixels
from speckseg.data.annotations.sheet import Shape, Sheet


def read(path: Path) -> list[Sheet] | None:
    root = read_xml(path, (b"<annotation>", b"<annotation "))
    if root is None or root.tag != "annotation":
        return None
    shapes = []
    for position, item in enumerate(root.iterfind("object"), 1):
        with naming_entry(path, entry := f"object {position}"):
            if item.findtext("deleted") != "1":
                shapes.append(_shape(item, entry))
    with naming_entry(path, "size"):
        size = as_size(root.findtext("size/height"), root.findtext("size/width"))
    names = (path.stem, root.findtext("filename") or path.stem)
    return [Sheet(path, names, shapes, size, may_be_unlabelled=True)]


def _shape(item: Element, entry: str) -> Shape:
    name = as_name(item.findtext("name"))
    coordinates = [part.text for part in item.iterfind("polygon//*") if part.tag[0] in "xy"]
    if not coordinates:
        corners = [item.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        return Shape(name, entry, "box", as_points(corners, at_least=2))
    points = as_points(coordinates, at_least=3)
    if item.findtext("type") == "bounding_box":
        return Shape(name, entry, "box", points)
    return Shape(name, entry, "outline", points, partial(polygon_pixels, [points]))
