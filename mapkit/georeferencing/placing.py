"""Give a sheet the transform that its control points fit."""

import logging
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.errors import CoordinateError
from mapkit.features.coordinates import area_in_pixels
from mapkit.georeferencing.control_points import ControlPoints, read_control_points
from mapkit.georeferencing.fitting import Method, fit_points
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import placed
from mapkit.sheets.panels import cut_panel

_log = logging.getLogger(__name__)
_MARGIN = 0.05  # of its size, by which a panel's own point may lie outside it
_DOUBTFUL_RMSE = 0.01  # of the points' spread


def georeference(
    sheet: xr.DataArray, control_points: ControlPoints, within: Any = None, method: Method = None, crs: Any = None
) -> xr.DataArray:
    """Place a sheet, or one panel of it, in the UTM zone of its control points. No pixel is resampled.

    Parameters
    ----------
    control_points
        A DataFrame or CSV file of ``x, y, lon, lat``, or a QGIS ``.points`` file. x and y are
        pixels of the whole scan, from its top-left corner.
    within
        The panel: a polygon in the sheet's present coordinates. Only the points in it or at its
        edge are used, and nothing outside it is ever extracted.
    method
        ``"similarity"`` or ``"affine"``. By default two points fit the first, and more the second.
    crs
        The CRS of `lon` and `lat`, if it is not WGS 84.

    Returns
    -------
    The sheet, with ``attrs["rmse_m"]``. `residuals` gives each point's share of that.
    """
    points, frame = read_control_points(control_points, crs), Frame.of(sheet)
    if within is not None:
        sheet = cut_panel(sheet, area_in_pixels(within, frame, "within"))
        frame = Frame.of(sheet)
    outline = frame.to_scan(frame.outline)
    inside = shapely.dwithin(outline, shapely.points(points[["x", "y"]]), _MARGIN * np.sqrt(outline.area))
    if frame.panel is None and not inside.all():
        row, point = next(points[~inside].iterrows())
        raise CoordinateError(
            f"The control point of row {row}, at x {point['x']:.0f}, y {point['y']:.0f}, lies off {frame.name}, which "
            f"is {frame.width} x {frame.height} pixels. Count x right and y down from the scan's top-left corner."
        )
    if inside.sum() < min(2, len(points)):
        raise CoordinateError(
            f"Too few control points lie in the panel: {inside.sum()} of {len(points)}. Give it at least two of its "
            "own, in pixels of the whole scan."
        )
    return with_fit(sheet, points[inside], method)


def with_fit(sheet: xr.DataArray, points: pd.DataFrame, method: Method = None) -> xr.DataArray:
    """`georeference` for points that are known to belong to the sheet."""
    fit = fit_points(points, method)
    if fit.rmse / fit.meters_per_pixel > _DOUBTFUL_RMSE * np.hypot(*np.ptp(points[["x", "y"]], axis=0)):
        worst = points.index[fit.residuals[:, 0].argmax()]
        _log.warning("The control points of %s disagree by %.1f m. Check row %s first.", sheet.name, fit.rmse, worst)
    return placed(sheet, fit.transform, fit.crs).assign_attrs(rmse_m=fit.rmse)


def residuals(control_points: ControlPoints, method: Method = None, crs: Any = None) -> pd.DataFrame:
    """List the points with how far the fit misses each: `residual_m` on the ground, `residual_px` on the scan."""
    points = read_control_points(control_points, crs)
    points[["residual_m", "residual_px"]] = fit_points(points, method).residuals
    return points
