"""A synthetic Sanborn sheet, with its truth."""

from collections.abc import Iterator
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine

from mapkit.errors import ArgumentError
from mapkit.samples.sanborn_sheets import town
from mapkit.samples.sanborn_sheets.coloring import color_and_scan
from mapkit.samples.sanborn_sheets.drafting import Draft
from mapkit.sheets.frame import Frame, transformed
from mapkit.sheets.opening import sheet_from_array

FIGURE_INCHES = 0.075  # the usual height of a story figure on the paper
_SIDES, _SCALES = (256, 8192), (0.04, 0.3)
_CRS = "EPSG:32616"
_STREET, _ALLEY = 12.0, 3.0
_LOTS = {"homestead": 0.66, "shops": 0.14, "works": 0.06, "water": 0.05, "key_map": 0.05, "notes": 0.04}


@dataclass(frozen=True)
class SanbornSample:
    """A sheet and what is known of it, all in the sheet's coordinates.

    Attributes
    ----------
    buildings, parts
        As a building model gives them: `material`, `use` and `stories`, and for parts `building_id`.
    marks
        A box around each figure and word in a building, and around each stable's cross. `label` is
        the number of stories or the use.
    walls
        The lines that have no door or partition.
    """

    sheet: xr.DataArray
    buildings: gpd.GeoDataFrame
    parts: gpd.GeoDataFrame
    marks: gpd.GeoDataFrame
    walls: gpd.GeoDataFrame

    @property
    def example(self) -> tuple:
        """All of it, as `buildings.train` takes it."""
        frame = Frame.of(self.sheet)
        return self.sheet, pd.concat([self.parts, self.marks, self.walls], ignore_index=True), frame.to_world(frame.box)


def sanborn(
    seed: int = 0,
    size: int | tuple[int, int] = 1024,
    meters_per_pixel: float = 0.15,
    georeferenced: bool = True,
    edition: int = 0,
) -> SanbornSample:
    """Draw a sheet of `size` pixels a side, or (width, height). The same arguments give the same sheet.

    Each `edition` of a seed shows the same town, drafted anew and a little out of place, with
    another tenth of its lots cleared or rebuilt.
    """
    width, height = (size, size) if isinstance(size, int) else size
    if (
        not _SIDES[0] <= min(width, height) <= max(width, height) <= _SIDES[1]
        or not _SCALES[0] <= meters_per_pixel <= _SCALES[1]
    ):
        raise ArgumentError(
            f"size must be from {_SIDES[0]} to {_SIDES[1]}, and meters_per_pixel from {_SCALES[0]} to {_SCALES[1]}."
        )
    rng = np.random.default_rng([seed, edition])
    ground = shapely.box(0, 0, width * meters_per_pixel, height * meters_per_pixel)
    draft, rows = Draft(rng, figure=max(rng.uniform(1.15, 1.8), 6.5 * meters_per_pixel)), []
    slip = Affine.translation(*rng.normal(0, 1.0, 2) * bool(edition))
    for number, (place, breadth) in enumerate(_lots(np.random.default_rng(seed), ground)):
        built = _last_built(seed, number, edition)
        own = np.random.default_rng([seed, number, built])
        kind = str(own.choice(list(_LOTS), p=list(_LOTS.values())))
        draft.start_lot(slip @ place, breadth)
        if not hasattr(town, kind):
            getattr(draft, kind)(breadth)
        elif not built or own.random() < 0.5:
            draft.buildings(buildings := getattr(town, kind)(own, breadth))
            for index, building in enumerate(buildings):
                rows += [
                    (f"{number}.{index}", part.material, part.use, part.stories, transformed(part.shape, draft.place))
                    for part in building
                ]

    to_world = Affine.translation(400_000, 4_600_000) @ Affine.scale(meters_per_pixel, -meters_per_pixel)
    transform, crs = (to_world, _CRS) if georeferenced else (None, None)
    image = color_and_scan(rng, draft, (width, height), 1 / meters_per_pixel)
    dpi = draft.figure / meters_per_pixel / FIGURE_INCHES
    sheet = sheet_from_array(image, f"sanborn-{seed}-{edition}", transform, crs, dpi)

    def layer(listed: list[tuple], *columns: str) -> gpd.GeoDataFrame:
        table = gpd.GeoDataFrame(pd.DataFrame(listed, columns=[*columns, "geometry"])).clip(ground, True).sort_index()
        pixels = transformed(table.geometry.to_numpy(), Affine.scale(1 / meters_per_pixel))
        return table.set_geometry(Frame.of(sheet).to_world(pixels), crs=crs).reset_index(drop=True)

    parts = layer(rows, "building_id", "material", "use", "stories").astype({"stories": float}).assign(label="building")
    buildings = parts.dissolve("building_id", aggfunc=lambda values: values.iloc[0]).rename_axis("id").reset_index()
    return SanbornSample(
        sheet, buildings, parts, layer(draft.marks, "label"), layer([("wall", wall) for wall in draft.walls], "label")
    )


def _last_built(seed: int, lot: int, edition: int) -> int:
    """The edition in which a lot last changed."""
    changes = np.random.default_rng([seed, lot, 2**20]).random(edition) < 0.1
    return int(np.flatnonzero(np.r_[True, changes])[-1])


def _lots(rng: np.random.Generator, ground: shapely.Polygon) -> Iterator[tuple[Affine, float]]:
    """Lay out rows of lots, back to back, and yield the place and the width of each one that touches the ground."""
    reach = np.hypot(*ground.bounds[2:]) / 2 + town.LOT_DEPTH
    grid = Affine.translation(*ground.centroid.coords[0]) @ Affine.rotation(
        rng.choice([0, 90, rng.uniform(0, 90)]) + rng.normal(0, 0.5)
    )
    for street in np.arange(-reach, reach, 2 * town.LOT_DEPTH + _ALLEY + _STREET):
        skew = Affine.shear(rng.uniform(-12, 12) * (rng.random() < 0.15), 0)
        for row in (Affine.identity(), Affine.translation(0, 2 * town.LOT_DEPTH + _ALLEY) @ Affine.rotation(180)):
            left = -reach
            while left < reach:
                width = rng.uniform(13.5, 22)
                place = grid @ Affine.translation(0, street) @ skew @ row @ Affine.translation(left, 0)
                if transformed(shapely.box(0, -3, width, town.LOT_DEPTH), place).intersects(ground):
                    yield place, width
                left += width + _STREET * (rng.random() < 0.1)
