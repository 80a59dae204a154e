"""Find the map face: the part of a sheet inside its neatline."""

import cv2
import numpy as np
import shapely
import xarray as xr
from affine import Affine
from numpy.polynomial import Polynomial

from mapkit.sheets.blocks import read_overview
from mapkit.sheets.frame import Frame, transformed

_NEATLINE = 3  # pixels of the scan that the neatline itself takes
_OVERVIEW = 1400  # lengths below are pixels of an overview this long
_MIN_SHARE = 0.3  # of the sheet; a smaller box is an inset or a legend
_MIN_PRINTED = 0.75  # of the sheet; with less, the white is its paper
_INK_CONTRAST = 16  # gray levels, in any band
_MIN_SUPPORT = 0.5  # of a side's length that must lie on one smooth curve
_MAX_EXITS = 3  # strokes from the face to the sheet's edge; a crease or a scanner's streak makes two


def find_face(sheet: xr.DataArray) -> shapely.Polygon:
    """Return the polygon inside the neatline, in the sheet's coordinates.

    A face is a large patch of print with four smooth sides and bare paper all around it. Where
    there is no such patch the whole sheet is returned, so that nothing is lost. A panel's face is
    its outline, and a downloaded sheet's is the neatline in its catalog.
    """
    return Frame.of(sheet).to_world(face_in_pixels(sheet))


def face_in_pixels(sheet: xr.DataArray, printed_only: bool = False) -> shapely.Polygon:
    """`find_face` in the sheet's own pixels. `printed_only` leaves out the blank rim of a sheet that has no collar."""
    frame = Frame.of(sheet)
    whole = frame.outline
    if frame.panel is not None:
        return whole
    if neatline := sheet.attrs.get("neatline"):
        inside = frame.from_scan(shapely.from_wkt(neatline)).buffer(-_NEATLINE, join_style="mitre").intersection(whole)
        return inside if inside.area else whole
    overview, factor = read_overview(sheet, _OVERVIEW)
    ink = _ink(overview)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(ink)
    large = np.flatnonzero(stats[:, cv2.CC_STAT_WIDTH] * stats[:, cv2.CC_STAT_HEIGHT] > _MIN_SHARE * ink.size)
    outlines = [_outline(patches == number) for number in large if number]
    faces = [face for face in outlines if face and face.area > _MIN_SHARE * ink.size and _has_collar(face, ink)]
    # The paper's edge and an ornamental border lie around the neatline. Two panels side by side do not nest.
    innermost = min(faces, key=lambda face: face.area, default=None)
    if innermost is None or not all(face.contains(innermost.centroid) for face in faces):
        return _printed(overview, factor, whole) if printed_only else whole
    face = transformed(innermost.simplify(0.5), Affine.scale(factor))
    return face.buffer(-factor - _NEATLINE, join_style="mitre").intersection(whole)  # leave out the neatline itself


def _printed(overview: np.ndarray, factor: int, whole: shapely.Polygon) -> shapely.Polygon:
    """A sheet that was cut to its neatline and reprojected has white wedges, which belong to its neighbors."""
    patches, _ = cv2.findContours(
        255 - cv2.inRange(overview, (250,) * 3, (255,) * 3), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    rim = shapely.multipoints(np.vstack([np.empty((0, 1, 2)), *patches])[:, 0] + 0.5).convex_hull
    hull = transformed(rim.buffer(0.5, join_style="mitre"), Affine.scale(factor)).intersection(whole)
    return hull if hull.area > _MIN_PRINTED * whole.area else whole


def _ink(overview: np.ndarray) -> np.ndarray:
    """Mark what is darker than the paper nearby. Paper browns unevenly, so no one color stands for it."""
    paper = cv2.morphologyEx(overview, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    step = cv2.dilate(overview, np.ones((3, 3), np.uint8))  # the edge of a tint too wide to close over
    contrast = np.maximum.reduce(cv2.split(cv2.subtract(cv2.max(paper, step), overview)))
    return cv2.morphologyEx((contrast > _INK_CONTRAST).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))


def _outline(patch: np.ndarray) -> shapely.Polygon | None:
    """Fit four sides to a patch, passing over the ticks, figures and legends that cling to it."""
    rim = np.r_[patch[0], patch[:, -1], patch[-1, ::-1], patch[::-1, 0]]
    if (rim & ~np.roll(rim, 1)).sum() > _MAX_EXITS:
        return None
    halves = []
    for transposed in (False, True):
        rows = patch.T if transposed else patch
        used, width = np.flatnonzero(rows.any(axis=1)), rows.shape[1]
        along = np.linspace(0, len(rows), 33)
        for extremes, far in ((rows.argmax(axis=1), 2 * width), (width - rows[:, ::-1].argmax(axis=1), -width)):
            if (side := _fit_side(used + 0.5, extremes[used])) is None:
                return None
            corners = np.vstack([np.column_stack([side(along), along]), [(far, len(rows)), (far, 0)]])
            halves.append(shapely.make_valid(shapely.Polygon(corners[:, ::-1] if transposed else corners)))
    outline = shapely.intersection_all(halves)
    return outline if outline.geom_type == "Polygon" else None


def _fit_side(along: np.ndarray, extremes: np.ndarray) -> Polynomial | None:
    """Find the line that most points lie on, then let it bow, as a parallel does on a small-scale sheet."""
    if len(along) < 32:
        return None
    half = len(along) // 2
    slopes = (extremes[half : 2 * half] - extremes[:half]) / (along[half : 2 * half] - along[:half])
    lines = extremes[:half:4, None] + slopes[::4, None] * (along - along[:half:4, None])
    fitted = lines[(np.abs(lines - extremes) < 2).sum(axis=1).argmax()]
    for tolerance in (3, 3, 2, 1.5):
        near = np.abs(fitted - extremes) < tolerance
        if near.sum() < 8:
            return None
        side = Polynomial.fit(along[near], extremes[near], 2)
        fitted = side(along)
    return side if near.mean() >= _MIN_SUPPORT else None


def _has_collar(face: shapely.Polygon, ink: np.ndarray) -> bool:
    """Check that some band just outside the face lies on the sheet and is mostly bare."""
    height, width = ink.shape
    for distance in (3, 6):
        ring = face.buffer(distance, join_style="mitre").exterior
        x, y = shapely.get_coordinates(ring.interpolate(np.linspace(0, 1, 800), normalized=True)).T.astype(int)
        on_sheet = (x >= 0) & (y >= 0) & (x < width) & (y < height)
        if on_sheet.mean() > 0.9 and ink[y[on_sheet], x[on_sheet]].mean() < 0.25:
            return True
    return False
