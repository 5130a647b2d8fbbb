import base64

import cv2
import numpy as np
from samples import AFFINE, ball

import speckseg
from speckseg.report.crops import Place, draw_crop


def test_a_contour_encircles_its_lesion_in_every_plane():
    image = speckseg.Image(ball((40, 50, 30), (8, 30, 12), 4).astype(np.uint8), AFFINE)
    crop = draw_crop(
        Place("a", "1", (-2, 35, 48), 9, ""), image.upright(), image.grid, [(image.upright()[0] > 0, "#ff0000")]
    )
    for uri in crop.data_uris:
        blue, _, red = cv2.split(cv2.imdecode(np.frombuffer(base64.b64decode(uri.split(",")[1]), np.uint8), 1))
        lesion, contour = np.argwhere(blue > 128), np.argwhere((red > 128) & (blue < 100))
        assert np.allclose(lesion.mean(axis=0), contour.mean(axis=0), atol=2)
