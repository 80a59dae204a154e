import cv2
import numpy as np
import pytest
import shapely
from shapely.affinity import affine_transform

from mapkit import find_face, samples
from mapkit.engine.extraction import search_area
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, noise, picture


def assert_close(found, wanted, pixels=6):
    assert shapely.hausdorff_distance(found, wanted) < pixels


def test_the_face_is_in_the_sheets_coordinates(unseen):
    assert_close(find_face(unseen.sheet), unseen.face, pixels=2 * 6)


@pytest.mark.parametrize(("degrees", "bed"), [(1, 240), (-3, 240), (2, 15)])
def test_a_turned_scan_on_a_light_or_dark_bed(taught, degrees, bed):
    turn = cv2.getRotationMatrix2D((768, 768), degrees, 0.9)
    scan = cv2.warpAffine(picture(taught.sheet), turn, (1536, 1536), borderValue=(bed,) * 3)
    wanted = affine_transform(taught.face, [*turn[:, :2].ravel(), *turn[:, 2]])
    assert_close(find_face(sheet_from_array(scan, "turned")), wanted)


def test_a_legend_that_touches_the_neatline_is_left_out(taught):
    scan = picture(taught.sheet).copy()
    bottom = int(taught.face.bounds[3])
    cv2.rectangle(scan, (200, bottom), (500, bottom + 90), (0, 0, 0), 2)
    assert_close(find_face(sheet_from_array(scan, "legend")), taught.face)


def ruled(*rectangles):
    scan = np.full((800, 1000, 3), 245, np.uint8)
    for left, top, right, bottom in rectangles:
        cv2.rectangle(scan, (left, top), (right, bottom), (0, 0, 0), 2)
    return sheet_from_array(scan, "ruled")


@pytest.mark.parametrize(
    "make",
    [
        lambda: samples.topographic(1, (700, 500), collar=False, georeferenced=False).sheet,
        blank_sheet,
        lambda: blank_sheet(1, 3),
        lambda: ruled((100, -9, 900, 809), (-9, 100, 1009, 700)),
        lambda: ruled((30, 30, 480, 770), (520, 30, 970, 770)),
    ],
    ids=["no collar", "blank", "tiny", "grid lines on bare paper", "two panels"],
)
def test_without_a_sure_collar_nothing_is_lost(make):
    sheet = make()
    assert find_face(sheet).equals(shapely.box(0, 0, sheet.shape[2], sheet.shape[1]))


def test_white_wedges_are_in_the_face_but_are_not_searched():
    image, quad = noise(400, 600), np.array([(20, 0), (600, 10), (570, 400), (0, 380)])
    image[cv2.fillPoly(np.zeros((400, 600), np.uint8), [quad], 1) == 0] = 255
    sheet = sheet_from_array(image, "clipped")
    assert find_face(sheet).area == 400 * 600
    assert search_area(sheet, None).hausdorff_distance(shapely.Polygon(quad)) < 2
