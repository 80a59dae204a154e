"""Buildings in three dimensions: extruded by their stories, with façades by material and use."""

import html
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import trimesh
from PIL import Image, ImageOps
from trimesh.viewer.notebook import scene_to_html
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from mapkit.buildings.facades import facade
from mapkit.colors import BAD, rgb
from mapkit.errors import ArgumentError, CoordinateError, FeatureError, WriteError
from mapkit.features.coordinates import in_common_meters
from mapkit.features.io import write_features
from mapkit.features.selection import check_features, is_usable, polygon_parts, require
from mapkit.files import PathLike, replacing

_BAY = 3.2  # meters of wall to one repeat of a façade
_ROOF, _GROUND = (110, 104, 100), (214, 208, 190)
_LARGEST_IMAGE = 1024
Facades = Mapping[str | tuple[str, str], PathLike]


class Scene:
    """A 3D model of buildings or of their parts. In a notebook it shows as a view that turns and zooms, offline.

    Parameters
    ----------
    buildings
        Polygons, with `stories`, `material` and `use` where those are known. One with no `stories` gets one.
    changes
        What `mapkit.compare` says of these buildings. The removed ones are painted red.
    story_height
        In meters.
    meters_per_pixel
        The scale of buildings that have no CRS.
    facades
        Your own pictures, each of one bay and one story, by material or by ``(material, use)``.

    Attributes
    ----------
    features
        The buildings with their `height_m`.
    mesh
        The ``trimesh.Scene``, in meters from the middle of the buildings: x east, y up and z south.
    """

    def __init__(
        self,
        buildings: gpd.GeoDataFrame,
        changes: gpd.GeoDataFrame | None = None,
        story_height: float = 3.2,
        meters_per_pixel: float | None = None,
        facades: Facades | None = None,
    ) -> None:
        name = check_features(buildings, "layer of buildings")
        rows = buildings[is_usable(buildings)].reset_index(drop=True)
        require(rows, name, "polygons")
        if not 0 < story_height < np.inf:
            raise ArgumentError(f"story_height must be a positive number of meters, not {story_height}.")
        stories = pd.to_numeric(rows.get("stories", pd.Series(1, rows.index)), errors="coerce").where(
            lambda count: count > 0
        )
        self.features = rows.assign(height_m=stories.fillna(1).astype(float) * story_height)
        if changes is not None:
            self.features["change"] = _change_of(rows, changes)

        polygons, row = polygon_parts(_in_meters(rows, meters_per_pixel))
        middle = shapely.total_bounds(polygons).reshape(2, 2).mean(axis=0)
        polygons = shapely.orient_polygons(shapely.transform(polygons, lambda points: points - middle))
        looks = (
            self.features.reindex(columns=["material", "use", "change"]).iloc[row].astype(object).fillna("").astype(str)
        )
        looks["change"] = looks["change"] == "removed"
        heights = self.features["height_m"].to_numpy()[row]
        ground = shapely.multipolygons(polygons).envelope.buffer(10, join_style="mitre")
        self.mesh = trimesh.Scene()
        self.mesh.add_geometry(_roofs(np.array([ground]), np.array([-0.05]), _GROUND), geom_name="ground")
        for number, ((material, use, lost), own) in enumerate(looks.groupby(list(looks)).indices.items()):
            tint = rgb(BAD) if lost else None
            self.mesh.add_geometry(_roofs(polygons[own], heights[own], tint or _ROOF), geom_name=f"roofs {number}")
            for ground_floor, low, high in ((True, 0, story_height), (False, story_height, np.inf)):
                if (tall := heights[own] > low).any():
                    image = _own_facade(facades or {}, material, use) or facade(material, use, ground_floor)
                    walls = _walls(
                        polygons[own][tall], low, heights[own][tall].clip(max=high), story_height, image, tint
                    )
                    self.mesh.add_geometry(walls, geom_name=f"walls {number} {'ground' if ground_floor else 'upper'}")
        self.mesh.set_camera(angles=(-0.65, 0.35, 0), distance=0.8 * self.mesh.scale)

    def save(self, path: PathLike) -> None:
        """Write glTF (.glb or .gltf), a web page (.html), or a GeoPackage whose `height_m` QGIS can extrude."""
        writers: dict[str, Any] = {
            ".glb": lambda: self.mesh.export(file_type="glb"),
            ".gltf": lambda: trimesh.exchange.gltf.export_gltf(self.mesh, merge_buffers=True, embed_buffers=True)[
                "model.gltf"
            ],
            ".html": lambda: scene_to_html(self.mesh).encode(),
        }
        if (suffix := Path(path).suffix.lower()) == ".gpkg":
            write_features(self.features, path)
        elif suffix in writers:
            with replacing(path) as draft:
                draft.write_bytes(writers[suffix]())
        else:
            raise WriteError(f"Cannot tell a format from the name {path}. End it with {', '.join(writers)} or .gpkg.")

    def _repr_html_(self) -> str:
        page = html.escape(scene_to_html(self.mesh))
        return f'<div><iframe srcdoc="{page}" style="width: 100%; height: 560px; border: none"></iframe></div>'


def _in_meters(rows: gpd.GeoDataFrame, meters_per_pixel: float | None) -> gpd.GeoSeries:
    if rows.crs is not None:
        return in_common_meters([rows])[0].geometry
    if meters_per_pixel is None or not 0 < meters_per_pixel < np.inf:
        raise CoordinateError(
            "These buildings are in pixels, so their size is not known. Give the sheet control points with "
            "mapkit.georeference, or give meters_per_pixel=, as read from its scale bar."
        )
    return rows.scale(meters_per_pixel, -meters_per_pixel, origin=(0, 0))


def _change_of(rows: gpd.GeoDataFrame, changes: gpd.GeoDataFrame) -> pd.Series:
    check_features(changes, "layer of changes")
    key = "building_id" if "building_id" in rows else "id"
    if key not in rows or not {"change", "old_id"} <= set(changes):
        raise FeatureError("changes must come from mapkit.compare(old, new), and the buildings must be the old ones.")
    return rows[key].map(changes.dropna(subset="old_id").groupby("old_id")["change"].first())


def _own_facade(facades: Facades, material: str, use: str) -> Image.Image | None:
    if (path := facades.get((material, use), facades.get(material))) is None:
        return None
    try:
        with Image.open(Path(path).expanduser()) as image:
            # A copy of the pixels alone: a photograph's tags may say where it was taken.
            return Image.fromarray(
                np.asarray(ImageOps.contain(ImageOps.exif_transpose(image).convert("RGB"), (_LARGEST_IMAGE,) * 2))
            )
    except OSError as error:
        raise ArgumentError(f"The façade {path} is not a picture that can be read ({error}).") from error


def _upright(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Take (N, 2) east and north, and (N,) heights, to glTF's axes."""
    return np.column_stack([points[:, 0], heights, -points[:, 1]])


def _roofs(polygons: np.ndarray, heights: np.ndarray, color: tuple[int, ...]) -> trimesh.Trimesh:
    triangles, owner = shapely.get_parts(shapely.constrained_delaunay_triangles(polygons), return_index=True)
    corners = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)[:, :3].reshape(-1, 2)
    look = TextureVisuals(material=PBRMaterial(baseColorFactor=color, metallicFactor=0))
    return trimesh.Trimesh(
        _upright(corners, heights[owner].repeat(3)), np.arange(len(corners)).reshape(-1, 3), visual=look, process=False
    )


def _walls(
    polygons: np.ndarray,
    low: float,
    highs: np.ndarray,
    story_height: float,
    image: Image.Image,
    tint: tuple[int, ...] | None,
) -> trimesh.Trimesh:
    """A quad for each edge, which carries a whole number of bays."""
    rings, owner = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    edge = np.flatnonzero(ring[1:] == ring[:-1])
    along, up = np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])
    heights = low + (highs[owner[ring[edge]], None] - low) * up
    bays = np.hypot(*(points[edge + 1] - points[edge]).T) / _BAY
    bays = np.where(bays > 0.6, bays.round(), 0.05)  # a short wall shows only the edge of the picture, with no window
    uv = np.column_stack([(bays[:, None] * along).ravel(), (heights / story_height).ravel()])
    faces = (4 * np.arange(len(edge))[:, None] + [0, 1, 2, 0, 2, 3]).reshape(-1, 3)
    look = TextureVisuals(uv, PBRMaterial(baseColorTexture=image, baseColorFactor=tint, metallicFactor=0))
    return trimesh.Trimesh(
        _upright(points[edge[:, None] + along].reshape(-1, 2), heights.ravel()), faces, visual=look, process=False
    )
