"""Draw training pictures from a polygon layer, so that no box has to be drawn by hand."""

import colorsys

import cv2
import geopandas as gpd
import numpy as np
import shapely
from tqdm.auto import trange

from mapkit.errors import ArgumentError
from mapkit.regions.atlas import Atlas, Names, Viewpoint
from mapkit.samples.landscape import smooth_noise
from mapkit.sheets.opening import sheet_from_array

_ON_A_REGION = 0.6
_SHARES = (0.07, 0.45)  # of the picture that the region spans
_MOSTLY_SEEN = 0.4
_FINER = 2  # pictures are drawn this much larger, and shrunk
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX | cv2.FONT_ITALIC, cv2.FONT_HERSHEY_TRIPLEX)


def render(
    polygons: gpd.GeoDataFrame,
    names: Names,
    column: str | None = None,
    count: int = 1500,
    size: int = 320,
    seed: int = 0,
) -> list[tuple]:
    """Draw `count` map pictures of `size` pixels, with boxes around the wanted regions, as `train` takes them.

    Parameters
    ----------
    polygons
        Countries, provinces or the like, with the neighbors that maps show around the wanted ones.
    names
        The wanted polygons' names, in any letter case; or a dict of labels, each with one or several names.
    column
        The column that holds the names. By default it is found.
    """
    if count < 1 or not 128 <= size <= 2048:
        raise ArgumentError(f"count must be at least 1 and size from 128 to 2048, not {count} and {size}.")
    atlas, rng, examples = Atlas.of(polygons, names, column), np.random.default_rng(seed), []
    extents = [atlas.extent(rings) for rings in atlas.regions.values()]
    for number in trange(count, desc="Rendering", unit="picture", delay=1, leave=False):
        middle, length = extents[number % len(extents)]
        if rng.random() > _ON_A_REGION:  # look-alikes: other islands and countries
            odds = np.sqrt((atlas.bounds[:, 2:] - atlas.bounds[:, :2]).prod(axis=1)).clip(max=10)
            middle, other = atlas.extent(rng.choice(len(odds), 1, p=odds / odds.sum()))
            length = max(other, min(own for _, own in extents) / 2)  # smaller ones have been simplified away
        span = min(length / np.exp(rng.uniform(*np.log(_SHARES))), 200)
        view = Viewpoint(rng, middle + rng.uniform(-0.2, 0.2, 2) * min(span, 60), span, size)
        outlines = view.outlines(atlas)
        sheet = sheet_from_array(_draw(rng, atlas, outlines, size), f"rendered-{seed}-{number}")
        examples.append((sheet, _boxes(atlas, outlines, size).assign(sheet=sheet.attrs["scan"])))
    return examples


def _boxes(atlas: Atlas, outlines: dict[int, np.ndarray], size: int) -> gpd.GeoDataFrame:
    boxes = {}
    for label, rings in atlas.regions.items():
        if drawn := [outlines[ring] for ring in rings if ring in outlines]:
            hull = shapely.multipoints(np.vstack(drawn)).convex_hull
            if (seen := shapely.clip_by_rect(hull, 0, 0, size, size)).area > max(_MOSTLY_SEEN * hull.area, 4):
                boxes[label] = seen.envelope
    return gpd.GeoDataFrame({"label": list(boxes)}, geometry=list(boxes.values()))


def _color(rng: np.random.Generator, lightness: tuple[float, float], saturation: float) -> np.ndarray:
    return 255 * np.array(colorsys.hls_to_rgb(rng.random(), rng.uniform(*lightness), saturation * rng.random()))


def _draw(rng: np.random.Generator, atlas: Atlas, outlines: dict[int, np.ndarray], size: int) -> np.ndarray:
    fine = {ring: np.rint(points * _FINER - 0.5).astype(np.int32) for ring, points in outlines.items()}
    saturation, side = rng.choice([0, 0.4, 1]), size * _FINER
    sea = (
        np.full(3, 255.0)
        if rng.random() < 0.4
        else _color(rng, (0.7, 0.95) if rng.random() < 0.8 else (0.1, 0.5), saturation)
    )
    fills, outlined = _fills(rng, atlas, [atlas.row[ring] for ring in fine], saturation), rng.random() < 0.12
    canvas = np.full((side, side, 3), sea, np.uint8)
    for ring in sorted(
        fine, key=lambda ring: (-np.prod(atlas.bounds[ring, 2:] - atlas.bounds[ring, :2]), ~atlas.is_hole[ring])
    ):
        cv2.fillPoly(
            canvas, [fine[ring]], (sea if atlas.is_hole[ring] or outlined else fills[atlas.row[ring]]).tolist()
        )
    faint = np.abs(fills.mean(axis=0) - sea).max() < 25
    if outlined or faint or rng.random() < 0.6:
        contrasting = _color(rng, (0, 0.45) if sea.mean() > 128 else (0.7, 1), saturation)
        border = contrasting if outlined or faint or rng.random() < 0.5 else (sea + fills.mean(axis=0)) / 2
        cv2.polylines(canvas, list(fine.values()), True, border.tolist(), int(rng.choice([1, 1, 2, 3])))
    if rng.random() < 0.55:
        _clutter(rng, canvas, atlas, fine)
    image = cv2.resize(canvas, (size, size), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.3:  # relief, or worn paper
        image = (
            (image + rng.uniform(2, 14) * smooth_noise(rng, (size, size), rng.uniform(3, 40))[..., None])
            .clip(0, 255)
            .astype(np.uint8)
        )
    if rng.random() < 0.3:
        image = cv2.imdecode(
            cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])[1], cv2.IMREAD_COLOR
        )
    return image


def _fills(rng: np.random.Generator, atlas: Atlas, in_view: list[int], saturation: float) -> np.ndarray:
    """Color the polygons as a political map, a thematic one or a locator does."""
    count, style = len(atlas.names), rng.random()
    if style < 0.3:
        return np.array([_color(rng, (0.5, 0.85), max(saturation, 0.4)) for _ in range(6)])[rng.integers(6, size=count)]
    one, other = _color(rng, (0.3, 0.85), saturation), _color(rng, (0.6, 0.9), saturation)
    shares = rng.random((count, 1)) if style < 0.45 else rng.random((count, 1)) < rng.choice([0, 0.3])
    fills = one + shares * (other - one)
    if in_view and rng.random() < 0.5:
        fills[rng.choice(in_view)] = _color(rng, (0.2, 0.6), 1)
    return fills


def _clutter(rng: np.random.Generator, canvas: np.ndarray, atlas: Atlas, outlines: dict[int, np.ndarray]) -> None:
    """Add a graticule, routes, dots, names and a tinted frame."""
    side, ink = len(canvas), _color(rng, (0, 0.5), 1).tolist()
    if rng.random() < 0.4:
        slant, along = rng.normal(0, 0.15), np.array([0, side])
        for offset in np.arange(-side / 2, 1.5 * side, rng.uniform(0.12, 0.4) * side):
            lines = np.column_stack([offset + slant * along, along]), np.column_stack([along, offset - slant * along])
            cv2.polylines(canvas, [line.astype(np.int32) for line in lines], False, ink, 1)
    for _ in range(rng.integers(8) * (rng.random() < 0.5)):
        route = (rng.random(2) * side + rng.normal(0, side / 25, (8, 2)).cumsum(axis=0)).astype(np.int32)
        cv2.polylines(canvas, [route], False, _color(rng, (0.2, 0.6), 1).tolist(), int(rng.integers(1, 4)))
        cv2.circle(canvas, route[0].tolist(), int(rng.integers(3, 9)), ink, cv2.FILLED)
    font = _FONTS[rng.integers(len(_FONTS))]
    for ring in rng.permutation(list(outlines))[: rng.integers(25)]:
        # Any name will do. With its own, a region would be known by the word alone.
        name, spot = str(rng.choice(atlas.names))[:14], outlines[ring].mean(axis=0) + rng.normal((-40, 0), 15)
        cv2.putText(
            canvas, name, spot.clip(-side, side).astype(int).tolist(), font, rng.uniform(0.4, 0.9), ink, 1, cv2.LINE_AA
        )
    if rng.random() < 0.3:
        corner = rng.integers(side, size=2)
        framed = cv2.rectangle(
            canvas.copy(),
            corner.tolist(),
            (corner + rng.integers(30, side // 4, 2)).tolist(),
            _color(rng, (0.4, 0.9), 1).tolist(),
            cv2.FILLED,
        )
        cv2.addWeighted(framed, (opacity := rng.uniform(0.2, 0.8)), canvas, 1 - opacity, 0, dst=canvas)
