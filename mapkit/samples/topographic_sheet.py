"""A synthetic topographic sheet, with its truth and an out-of-date modern layer."""

from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from affine import Affine

from mapkit.errors import ArgumentError
from mapkit.samples.landscape import invent_landscape
from mapkit.samples.modern import Distortion, modernize, modernize_areas, split_at_junctions
from mapkit.samples.plates import engrave, engrave_collar
from mapkit.samples.press import print_and_scan
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import sheet_from_array

_SIDES = (256, 8192)
_DPI, _METERS_PER_PIXEL, _CRS = 300, 2.0, "EPSG:32610"


@dataclass(frozen=True)
class Sample:
    """A sheet and what is known of it, all in the sheet's coordinates.

    Attributes
    ----------
    truth
        The printed lines, junction to junction. `label` is ``railroad``, ``road``, ``stream``,
        ``scarp`` or ``thrust``.
    guide
        A modern layer of the same classes. It lies off the print and lacks some lines; those with
        `printed` False are not on the sheet.
    areas
        The printed areas. `label` is ``woods``, ``marsh`` or ``mine``.
    face
        The polygon inside the neatline.
    area_guide
        A modern layer of the areas: off the print, lacking some, and with some that are not printed.
    symbols
        A box around each marsh tuft.
    """

    sheet: xr.DataArray
    truth: gpd.GeoDataFrame
    guide: gpd.GeoDataFrame
    areas: gpd.GeoDataFrame
    face: shapely.Polygon
    area_guide: gpd.GeoDataFrame
    symbols: gpd.GeoDataFrame

    def only(self, *labels: str) -> "Sample":
        """Keep some classes of the lines and the areas."""
        known = {*self.truth["label"], *self.areas["label"]}
        if unknown := set(labels) - known:
            raise ArgumentError(f"This sheet has no {sorted(unknown)}. It has {sorted(known)}.")
        layers = {name: layer for name, layer in vars(self).items() if isinstance(layer, gpd.GeoDataFrame)}
        return replace(
            self, **{name: one[one["label"].isin(labels)].reset_index(drop=True) for name, one in layers.items()}
        )


def topographic(
    seed: int = 0, size: int | tuple[int, int] = 1536, collar: bool = True, georeferenced: bool = True
) -> Sample:
    """Draw a sheet of `size` pixels a side, or (width, height). The same arguments give the same sheet.

    A georeferenced sheet is in UTM at 2 m a pixel; otherwise coordinates are pixels.
    """
    width, height = (size, size) if isinstance(size, int) else size
    if not _SIDES[0] <= min(width, height) <= max(width, height) <= _SIDES[1]:
        raise ArgumentError(f"size must be from {_SIDES[0]} to {_SIDES[1]} pixels a side, not {size}.")
    rng = np.random.default_rng(seed)
    margin = min(round(0.07 * min(width, height)) + 16, 160) if collar else 0
    face = shapely.box(margin, margin, width - margin, height - margin)
    land = invent_landscape(rng, (width, height), face)
    plates, tufts = engrave(rng, land, face)
    if collar:
        engrave_collar(rng, plates["black"], face, margin)
    corner = Affine.translation(560_000 + seed % 10 * 17_000, 4_620_000 - seed // 10 % 10 * 17_000)
    transform, crs = (
        (corner @ Affine.scale(_METERS_PER_PIXEL, -_METERS_PER_PIXEL), _CRS) if georeferenced else (None, None)
    )
    sheet = sheet_from_array(print_and_scan(rng, plates), f"synthetic-{seed}", transform, crs, _DPI)
    frame = Frame.of(sheet)

    def layer(shapes: dict) -> gpd.GeoDataFrame:
        labels = [name for name, group in shapes.items() for _ in group]
        geometry = np.array([shape for group in shapes.values() for shape in group], object)
        return gpd.GeoDataFrame({"label": labels}, geometry=frame.to_world(geometry), crs=frame.crs)

    truth = {name: split_at_junctions(lines) for name, lines in land.lines.items() if lines}
    distortion = Distortion(rng)
    modern = {name: modernize(rng, lines, face, distortion) for name, lines in truth.items()}
    guide = layer({name: lines for name, (lines, _) in modern.items()})
    guide.insert(1, "printed", np.concatenate([printed for _, printed in modern.values()]))
    area_guide = layer({name: modernize_areas(rng, areas, face, distortion) for name, areas in land.areas.items()})
    return Sample(
        sheet, layer(truth), guide, layer(land.areas), frame.to_world(face), area_guide, layer({"marsh": tufts})
    )
