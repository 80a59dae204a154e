"""Find the map face: the part of a sheet inside its neatline."""

import cv2
import numpy as np
import shapely
import xarray as xr
from affine import Affine

from mapkit.sheets.blocks import read_overview
from mapkit.sheets.frame import Frame, transformed

_OVERVIEW = 1400
_MIN_SHARE = 0.25  # of the sheet; a smaller box is an inset or a legend
_INK_CONTRAST = 16  # gray levels from the paper, in any band


def find_face(sheet: xr.DataArray) -> shapely.Polygon:
    """Return the polygon inside the neatline, in the sheet's coordinates.

    A face is a large four-sided patch of print with bare paper all around it. Where there is no
    such patch the whole sheet is returned, so that nothing is lost.
    """
    return Frame.of(sheet).to_world(face_in_pixels(sheet))


def face_in_pixels(sheet: xr.DataArray) -> shapely.Polygon:
    """`find_face` in the sheet's own pixels."""
    whole = Frame.of(sheet).box
    overview, factor = read_overview(sheet, _OVERVIEW)
    ink = _ink(overview)
    outlines, _ = cv2.findContours(ink, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # OpenCV gives the outlines of holes a positive area, and those of patches a negative one.
    large = [outline for outline in outlines if -cv2.contourArea(outline, oriented=True) > _MIN_SHARE * ink.size]
    bodies = [_body(outline, ink.shape) for outline in large]
    faces = [body for body in bodies if _is_four_sided(body) and _has_collar(body, ink)]
    if not faces:
        return whole
    # An ornamental border runs just outside the neatline: take the innermost of such near twins.
    largest = max(face.area for face in faces)
    face = min((face for face in faces if face.area > 0.8 * largest), key=lambda face: face.area)
    face = transformed(face.convex_hull.simplify(1), Affine.scale(factor))
    return face.buffer(-factor - 1, join_style="mitre").intersection(whole)


def _ink(overview: np.ndarray) -> np.ndarray:
    """Mark what is darker than the paper, whose color is the commonest light one near the sheet's edge."""
    rim = np.ones(overview.shape[:2], bool)
    margin = max(min(rim.shape) // 16, 1)
    rim[margin:-margin, margin:-margin] = False
    colors = overview[rim]
    lightness = colors.sum(axis=1)
    paper = np.median(colors[lightness >= 0.7 * lightness.max()], axis=0)
    # Paper browns unevenly, so a pale tint counts only where it has an edge; a dark one always does.
    nearby = cv2.dilate(overview, np.ones((7, 7), np.uint8))
    edged = cv2.subtract(nearby, overview).max(axis=2) > _INK_CONTRAST
    darkness = cv2.subtract(np.broadcast_to(paper.astype(np.uint8), overview.shape).copy(), overview).max(axis=2)
    ink = (edged & (darkness > _INK_CONTRAST)) | (darkness > 4 * _INK_CONTRAST)
    return cv2.morphologyEx(ink.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _body(outline: np.ndarray, shape: tuple[int, ...]) -> shapely.Polygon:
    """Fill an outline and shave off the ticks, figures and stamps that cling to it."""
    corners = cv2.boxPoints(cv2.minAreaRect(outline))
    filled = shapely.make_valid(shapely.Polygon(outline[:, 0] + 0.5), method="structure").simplify(0.8)
    reach = 0.03 * min(shape)
    body = filled.buffer(-reach, join_style="mitre").buffer(reach, join_style="mitre")
    parts = shapely.get_parts(body.intersection(shapely.Polygon(corners + 0.5)))
    return max(parts, key=lambda part: part.area, default=shapely.Polygon())


def _is_four_sided(body: shapely.Polygon) -> bool:
    if not body.area:
        return False
    # The slack admits the tapering, slightly curved faces of small-scale sheets.
    return body.area > 0.985 * body.convex_hull.area and body.area > 0.94 * body.minimum_rotated_rectangle.area


def _has_collar(body: shapely.Polygon, ink: np.ndarray) -> bool:
    """Check that a band just outside each side lies on the sheet and is mostly bare."""
    height, width = ink.shape
    for distance in (3, 5):
        ring = body.convex_hull.buffer(distance, join_style="mitre").exterior
        x, y = shapely.get_coordinates(ring.interpolate(np.linspace(0, 1, 800), normalized=True)).T.astype(int)
        on_sheet = (x >= 0) & (y >= 0) & (x < width) & (y < height)
        if on_sheet.mean() < 0.9 or ink[y[on_sheet], x[on_sheet]].mean() > 0.25:
            return False
    return True
