"""Where a sheet lies: its size, transform and CRS as one value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
import rioxarray  # noqa: F401 (adds the .rio accessor)
import shapely
import xarray as xr
from affine import Affine

from mapkit.errors import CoordinateError, SheetError


@dataclass(frozen=True)
class Frame:
    """The grid of a sheet or of a slice of one. Pixel (0, 0) is its own top-left corner.

    `corner` is where that lies on the whole scan. A `panel` is an outline, in the scan's pixels,
    outside which the transform does not hold.
    """

    height: int
    width: int
    transform: Affine
    crs: pyproj.CRS | None
    dpi: float | None
    scan: str
    corner: tuple[int, int] = (0, 0)
    panel: shapely.Geometry | None = None
    year: int | None = None

    @classmethod
    def of(cls, sheet: xr.DataArray) -> "Frame":
        """Check that `sheet` is one, and find its place from its row and column coordinates."""
        if not isinstance(sheet, xr.DataArray) or not {"row", "column"} <= set(sheet.coords):
            raise SheetError(f"This {type(sheet).__name__} is not a sheet. Make one with mapkit.open_sheet(path).")
        if "scan_transform" not in sheet.attrs:
            raise SheetError(f"{sheet.name} has lost its attributes. Keep those that open_sheet gives it.")
        if sheet.dims != ("band", "y", "x") or sheet.shape[0] != 3 or sheet.dtype != np.uint8 or not sheet.size:
            raise SheetError(
                f"{sheet.name} is {sheet.dtype} {dict(sheet.sizes)}. A sheet is uint8 (band: 3, y, x) and not empty."
            )
        rows, columns = sheet["row"].values, sheet["column"].values
        if (np.diff(rows) != 1).any() or (np.diff(columns) != 1).any():
            raise SheetError(f"{sheet.name} was sliced with a step. Slice it with start and stop only.")
        corner, panel = (int(columns[0]), int(rows[0])), shapely.from_wkt(sheet.attrs.get("panel"))
        transform = Affine(*sheet.attrs["scan_transform"]) @ Affine.translation(*corner)
        crs = pyproj.CRS(sheet.rio.crs) if sheet.rio.crs else None
        return cls(
            len(rows),
            len(columns),
            transform,
            crs,
            sheet.attrs.get("dpi"),
            sheet.attrs["scan"],
            corner,
            panel,
            sheet.attrs.get("year"),
        )

    @property
    def name(self) -> str:
        """The scan's file name, for messages."""
        return self.scan.rpartition("@")[0]

    @property
    def fingerprint(self) -> str:
        """The hash of the scan's content, which a renamed copy shares."""
        return self.scan.rpartition("@")[2]

    @property
    def box(self) -> shapely.Polygon:
        """The whole sheet, in pixels."""
        return shapely.box(0, 0, self.width, self.height)

    @property
    def outline(self) -> shapely.Geometry:
        """The part of the sheet that is map, in pixels: its panel, or all of it."""
        return self.box if self.panel is None else self.from_scan(self.panel).intersection(self.box)

    def to_scan(self, geometry: Any) -> Any:
        """Take a geometry from the sheet's pixels to those of the whole scan."""
        return transformed(geometry, Affine.translation(*self.corner))

    def from_scan(self, geometry: Any) -> Any:
        """Take a geometry from the whole scan's pixels to the sheet's."""
        return transformed(geometry, ~Affine.translation(*self.corner))

    def to_world(self, geometry: Any) -> Any:
        """Take a geometry, or an array of them, from pixels to the sheet's coordinates."""
        return transformed(geometry, self.transform)

    def to_pixels(self, geometry: Any) -> Any:
        """Take a geometry, or an array of them, from the sheet's coordinates to pixels."""
        return transformed(geometry, ~self.transform)


def transformed(geometry: Any, transform: Affine) -> Any:
    """Apply an affine transform to a geometry or an array of them, dropping any z."""
    return shapely.transform(geometry, lambda xy: np.column_stack(transform @ (xy[:, 0], xy[:, 1])))


def choose_crs(stated: Any, given: Any, path: object) -> pyproj.CRS | None:
    """Settle between the CRS that a file states and the one that the caller gave."""
    try:
        own, other = (None if crs is None else pyproj.CRS.from_user_input(crs) for crs in (stated, given))
    except pyproj.exceptions.CRSError as error:
        raise CoordinateError(f"crs={given!r} for {path} is not a known CRS. Use a code like 'EPSG:4326'.") from error
    if own and other and not own.equals(other, ignore_axis_order=True):
        raise CoordinateError(f"{path} states {own.name}, but crs= says {other.name}. Leave crs= out.")
    return own or other
