"""Scans from IIIF manifests, and georeferenced panels from IIIF annotations."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine

from mapkit.errors import CoordinateError, SourceError, TableError
from mapkit.features.selection import polygon_parts
from mapkit.files import PathLike
from mapkit.georeferencing.control_points import read_control_points
from mapkit.georeferencing.fitting import fit_points
from mapkit.georeferencing.placing import with_fit
from mapkit.sheets.frame import Frame, transformed
from mapkit.sheets.panels import cut_panel
from mapkit.sources.fetching import fetch_json
from mapkit.tables import read_text

_log = logging.getLogger(__name__)
_SAME_SHAPE = 0.01


def iiif_scans(manifest: PathLike) -> pd.DataFrame:
    """List the pages of a IIIF manifest, of version 2 or 3, from its address or a saved file: `title` and `url`."""
    document, rows = _read(manifest), []
    with _understood(manifest, "manifest"):
        for canvas in document["sequences"][0]["canvases"] if "sequences" in document else document["items"]:
            image = canvas["images"][0]["resource"] if "images" in canvas else canvas["items"][0]["items"][0]["body"]
            service = image.get("service") or None
            service = service[0] if isinstance(service, list) else service
            rows.append((_text(canvas.get("label")), _whole_image(service) if service else _id(image)))
    return pd.DataFrame(rows, columns=["title", "url"])


def iiif_panels(annotations: PathLike) -> gpd.GeoDataFrame:
    """List the panels of a page of IIIF georeference annotations, with their outlines on the ground.

    `panel` holds each one's mask and control points as text, for `place_panel`. One whose points
    give no fit has no outline, and the cause in `error`.
    """
    document, rows = _read(annotations), []
    with _understood(annotations, "georeference annotation"):
        for item in document.get("items", [document]):
            target, body = item["target"], item["body"]
            source = target["source"]
            points = [
                [*one["properties"]["resourceCoords"], *one["geometry"]["coordinates"][:2]] for one in body["features"]
            ]
            rigid = len(points) == 2 or (body.get("transformation") or {}).get("type") == "helmert"
            size = [int(source["width"]), int(source["height"])]
            panel = {
                "size": size,
                "mask": _mask(target["selector"]["value"]),
                "points": points,
                "method": "similarity" if rigid else "affine",
            }
            rows.append((_text(item.get("label")), _whole_image(source), json.dumps(panel), *_on_ground(panel)))
    panels = gpd.GeoDataFrame(rows, columns=["title", "url", "panel", "error", "geometry"], crs="EPSG:4326")
    if failed := panels["error"].count():
        _log.warning("%d of the %d panels cannot be placed. See the 'error' column.", failed, len(panels))
    return panels


def place_panel(sheet: xr.DataArray, panel: str) -> xr.DataArray:
    """Cut out and georeference a panel from `iiif_panels`. The scan may be a copy of another size."""
    with _understood("panel", "panel from iiif_panels"):
        described = json.loads(panel)
        points, mask, method = _points(described), _outline(described), described["method"]
    frame = Frame.of(sheet)
    scales = np.array([frame.width, frame.height]) / described["size"]
    if abs(scales[0] / scales[1] - 1) > _SAME_SHAPE:
        width, height = described["size"]
        raise CoordinateError(f"{frame.name} is no copy of the scan of {width} x {height} pixels that was annotated.")
    points[["x", "y"]] *= scales
    return with_fit(cut_panel(sheet, transformed(mask, Affine.scale(*scales))), points, method)


def _read(source: PathLike) -> dict:
    if re.match("https?://", str(source)):
        return fetch_json(str(source))
    with _understood(source, "JSON file"):
        return json.loads(read_text(source))


@contextmanager
def _understood(source: object, what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SourceError(f"{source} is not a IIIF {what} that mapkit can read ({cause}).") from error


def _id(resource: dict) -> str:
    return resource.get("id") or resource["@id"]


def _whole_image(service: dict) -> str:
    """The Image API's name for the largest size is ``max`` in version 3, and ``full`` before."""
    if service.get("type") == "Canvas":
        raise ValueError("it annotates a canvas, not an image service")
    third = service.get("type") == "ImageService3" or "/image/3/" in str(service.get("@context"))
    return f"{_id(service).removesuffix('/info.json').rstrip('/')}/full/{'max' if third else 'full'}/0/default.jpg"


def _text(label: Any) -> str:
    """A label is a string, a list of them or a dict by language."""
    if isinstance(label, dict):
        return _text(label.get("@value") or label.get("en") or next(iter(label.values()), ""))
    return " ".join(map(_text, label)) if isinstance(label, list) else str(label or "")


def _mask(svg: str) -> list[list[float]]:
    """An annotation's selector is one polygon or one rectangle."""
    attributes = dict(re.findall(r"""([\w-]+)=["']([^"']*)["']""", svg[re.search("<(polygon|rect)", svg).start() :]))  # type: ignore[union-attr]
    if "points" in attributes:
        return np.array(re.split(r"[\s,]+", attributes["points"].strip()), float).reshape(-1, 2).tolist()
    x, y, width, height = (float(attributes.get(name, 0)) for name in ("x", "y", "width", "height"))
    return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]


def _points(panel: dict) -> pd.DataFrame:
    return read_control_points(pd.DataFrame(panel["points"], columns=["x", "y", "lon", "lat"]))


def _outline(panel: dict) -> shapely.Geometry:
    return shapely.union_all(polygon_parts([shapely.Polygon(panel["mask"])])[0]).intersection(
        shapely.box(0, 0, *panel["size"])
    )


def _on_ground(panel: dict) -> tuple[str | None, shapely.Geometry | None]:
    try:
        fit = fit_points(_points(panel), panel["method"])
    except (CoordinateError, TableError) as error:
        return str(error), None
    return None, gpd.GeoSeries([transformed(_outline(panel), fit.transform)], crs=fit.crs).to_crs("EPSG:4326")[0]
