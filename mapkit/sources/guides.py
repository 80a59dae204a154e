"""Modern vectors for a sheet, from The National Map and from OpenStreetMap."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import geopandas as gpd
import shapely

from mapkit.errors import ArgumentError, SourceError
from mapkit.sources.fetching import fetch_json
from mapkit.sources.places import in_degrees

HYDROGRAPHY = "https://hydro.nationalmap.gov/arcgis/rest/services/nhd/MapServer"
TRANSPORTATION = "https://carto.nationalmap.gov/arcgis/rest/services/transportation/MapServer"
OVERPASS = "https://overpass-api.de/api/interpreter"

_PAGE, _MOST_FEATURES = 2000, 500_000
_MARGIN = 0.02  # of the sheet's size, since old sheets lie out of place
# For each theme: the service, its layers, and which of NHD's feature types are printed as that.
_USGS = {
    "stream": ("hydrography", (6,), "ftype IN (460, 336)"),
    "lake": ("hydrography", (12,), "ftype IN (390, 436)"),
    "wetland": ("hydrography", (12,), "ftype = 466"),
    "railroad": ("transportation", (38,), "1=1"),
    "road": ("transportation", (29, 30, 31, 32, 35), "1=1"),
}
# For each theme: the tag, its values, and whether it marks areas. Old sheets show railroads that have gone.
_OSM = {
    "stream": ("waterway", "river|stream|canal", False),
    "lake": ("natural", "water", True),
    "wetland": ("natural", "wetland", True),
    "railroad": ("railway", "rail|narrow_gauge|light_rail|disused|abandoned|razed", False),
    "road": ("highway", "motorway|trunk|primary|secondary|tertiary|unclassified|residential", False),
    "building": ("building", ".*", True),
}
Theme = TypeVar("Theme")


def usgs_guide(place: Any, theme: str) -> gpd.GeoDataFrame:
    """Fetch the ``stream``, ``lake``, ``wetland``, ``railroad`` or ``road`` features of a US sheet."""
    service, layers, where = _theme(_USGS, theme)
    base, bounds = HYDROGRAPHY if service == "hydrography" else TRANSPORTATION, _bounds(place)
    features = [feature for layer in layers for feature in _pages(f"{base}/{layer}/query", where, bounds)]
    guide = gpd.GeoDataFrame.from_features(features) if features else gpd.GeoDataFrame(geometry=[])
    return guide.assign(label=theme).set_crs("EPSG:4326")


def osm_guide(place: Any, theme: str) -> gpd.GeoDataFrame:
    """Fetch one of `usgs_guide`'s themes, or ``building``, from OpenStreetMap (© its contributors, ODbL)."""
    key, values, are_areas = _theme(_OSM, theme)
    west, south, east, north = _bounds(place)
    wanted = f'{"wr" if are_areas else "way"}["{key}"~"^({values})$"]'
    query = f"[out:json][timeout:180];{wanted}({south},{west},{north},{east});out geom;"
    # Overpass gives part of an answer, with a remark, when it runs out of time or memory.
    answer = fetch_json(OVERPASS, {"data": query}, lambda answer: answer.get("remark") or "elements" not in answer)
    rows = []
    for element in answer["elements"]:
        ways = [way["geometry"] for way in element.get("members", [element]) if len(way.get("geometry", ())) > 1]
        lines = shapely.MultiLineString([[(point["lon"], point["lat"]) for point in way] for way in ways])
        shape = shapely.build_area(shapely.node(lines)) if are_areas else shapely.line_merge(lines, True)
        tags = element["tags"]
        if not shape.is_empty and tags.get(key) != "no":
            rows.append((f"{element['type']}/{element['id']}", tags.get("name"), tags.get(key), theme, shape))
    return gpd.GeoDataFrame(rows, columns=["osm_id", "name", key, "label", "geometry"], crs="EPSG:4326")


def _theme(themes: Mapping[str, Theme], name: str) -> Theme:
    if name not in themes:
        raise ArgumentError(f"theme must be one of {', '.join(themes)}, not {name!r}.")
    return themes[name]


def _bounds(place: Any) -> tuple[float, ...]:
    ground = in_degrees(place).envelope
    return tuple(round(edge, 5) for edge in ground.buffer(max(_MARGIN * ground.area**0.5, 1e-3)).bounds)


def _pages(url: str, where: str, bounds: tuple[float, ...]) -> Iterator[dict]:
    """Go through an ArcGIS layer's answer. A page may be shorter than was asked, and still not be the last."""
    query = {
        "where": where,
        "geometry": ",".join(map(str, bounds)),
        "geometryType": "esriGeometryEnvelope",
        "inSR": 4326,
    }
    query |= {"outSR": 4326, "outFields": "*", "f": "geojson", "orderByFields": "OBJECTID", "resultRecordCount": _PAGE}
    offset = 0
    while offset < _MOST_FEATURES:
        page = fetch_json(
            url, query | {"resultOffset": offset}, lambda answer: answer.get("error") or "features" not in answer
        )
        yield from page["features"]
        if not page["features"] or not (page.get("properties") or page).get("exceededTransferLimit"):
            return
        offset += len(page["features"])
    raise SourceError(f"{url} has over {_MOST_FEATURES:,} features there. Ask for a smaller place.")
