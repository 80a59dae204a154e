"""Read and write vector files."""

import json
import shutil
import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import geopandas as gpd
import pyogrio
from pyarrow import ArrowException
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import ProjError
from shapely.errors import GEOSException

from mapkit.errors import FeatureError, WriteError
from mapkit.features import coverage
from mapkit.features.results import rename_clashes
from mapkit.features.selection import check_features
from mapkit.files import PathLike, replacing
from mapkit.sheets.frame import choose_crs

_METADATA = "MAPKIT_COVERAGE"
_SHAPEFILE = "ESRI Shapefile"
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": _SHAPEFILE, ".parquet": "Parquet"}
_PARQUET = (".parquet", ".geoparquet")
SUFFIXES = tuple(_DRIVERS)
_SHAPEFILE_NAME_BYTES = 10
_SHAPEFILE_TEXT_BYTES = 254


def read_features(path: PathLike, crs: Any = None, layer: str | None = None) -> gpd.GeoDataFrame:
    """Read a GeoPackage, a shapefile or its zip, GeoJSON, GeoParquet, or any other vector file that GDAL opens.

    `crs` is for a file that states none, and `layer` for a file that holds several.
    """
    file = Path(path).expanduser()
    if not file.exists():
        raise FeatureError(f"{path} does not exist. Check the path.")
    try:
        features = gpd.read_parquet(file) if file.suffix.lower() in _PARQUET else _read_layer(file, layer)
    except (DataSourceError, DataLayerError, GEOSException, ValueError, OSError, zipfile.BadZipFile) as error:
        cause = str(error).split(";")[0]
        raise FeatureError(f"{path} is not a whole vector file ({cause}). Save it again from its source.") from error
    features = features.set_crs(choose_crs(_stated_crs(features), crs, path), allow_override=True)
    features.attrs["file"] = str(path)
    return features


def write_features(features: gpd.GeoDataFrame, path: PathLike, layer: str | None = None) -> None:
    """Write features to a .gpkg, .geojson, .shp or .parquet file, atomically.

    In a GeoPackage only one layer is replaced: `layer`, or else the file's only one, or else the
    one named like the file. A format that cannot hold the data is refused.
    """
    write_layers({layer: features}, path)


def write_layers(layers: Mapping[str | None, gpd.GeoDataFrame], path: PathLike) -> None:
    """`write_features` for several layers of one GeoPackage: all are written, or none."""
    target = Path(path).expanduser()
    for features in layers.values():
        check_features(features, "first argument of write_features")
    has_crs = all(features.crs is not None for features in layers.values())
    driver = check_format(target, has_crs, len(layers))
    try:
        with replacing(target) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            only_layer = _copy_geopackage(target, draft) if driver == "GPKG" else None
            for name, features in layers.items():
                layer = (name or only_layer) if driver == "GPKG" else None
                noted = {_METADATA: json.dumps(features.attrs.get(coverage.KEY))} if driver == "GPKG" else None
                if driver == "Parquet":
                    _plain(features).to_parquet(draft)
                else:
                    _fitted(features, driver, target).to_file(draft, driver=driver, layer=layer, metadata=noted)
    except (DataSourceError, DataLayerError, ProjError, ArrowException) as error:
        raise WriteError(f"Cannot write {path}: {error}. Fix that, or choose another path.") from error
    if driver == _SHAPEFILE:
        # Left over from the file that was replaced, these would misplace or hide features.
        for suffix in (".qix", ".sbn", ".sbx", *([] if has_crs else [".prj"])):
            target.with_suffix(suffix).unlink(missing_ok=True)


def check_format(path: Path, has_crs: bool, layers: int) -> str:
    """Return the GDAL driver for a path, or refuse a format that cannot hold such data."""
    if (driver := _DRIVERS.get(path.suffix.lower())) is None:
        raise WriteError(f"Cannot tell a format from the name {path}. End it with {', '.join(_DRIVERS)}.")
    if driver == "GeoJSON" and not has_crs:
        raise WriteError(f"{path}: GeoJSON is read as longitude and latitude, and these have no CRS. Use .gpkg.")
    if driver != "GPKG" and layers > 1:
        raise WriteError(f"{path} can hold one layer, and there are {layers}. Use .gpkg.")
    return driver


def _read_layer(path: Path, layer: str | None) -> gpd.GeoDataFrame:
    sources = _zipped_shapefiles(path) or dict.fromkeys(_spatial_layers(path), str(path))
    if not sources:
        raise FeatureError(f"{path} holds no geometry. Name a vector file, such as a GeoPackage or shapefile.")
    if layer not in sources and (layer is not None or len(sources) > 1):
        raise FeatureError(f"{path} has the layers {', '.join(sources)}. Choose one with layer=.")
    name = layer or next(iter(sources))
    features = gpd.read_file(sources[name], layer=name if sources[name] == str(path) else None)
    _check_nothing_was_skipped(path, features)
    metadata = pyogrio.read_info(path, name)["layer_metadata"] if path.suffix.lower() == ".gpkg" else None
    if noted := json.loads((metadata or {}).get(_METADATA, "null")):
        features.attrs[coverage.KEY] = noted
    return features


def _zipped_shapefiles(path: Path) -> dict[str, str]:
    """GDAL looks only at the top of an archive, and people zip folders."""
    if path.suffix.lower() != ".zip":
        return {}
    with zipfile.ZipFile(path) as archive:
        members = [PurePosixPath(name) for name in archive.namelist() if name.lower().endswith(".shp")]
    members = [member for member in members if not member.name.startswith("._")]  # macOS adds these
    distinct = len({member.stem for member in members}) == len(members)
    return {one.stem if distinct else str(one.with_suffix("")): f"/vsizip/{path}/{one}" for one in members}


def _spatial_layers(path: Path) -> list[str]:
    return [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]


def _stated_crs(features: gpd.GeoDataFrame) -> Any:
    """GDAL calls any GeoJSON without a CRS longitude and latitude, even where the numbers cannot be."""
    _, bottom, _, top = features.total_bounds
    impossible = features.crs and features.crs.is_geographic and max(-bottom, top) > 180  # 90 could be swapped axes
    return None if impossible else features.crs


def _check_nothing_was_skipped(path: Path, features: gpd.GeoDataFrame) -> None:
    """GDAL passes over a malformed GeoJSON feature, and the shapes past a shapefile's cut, with no error."""
    if path.suffix.lower() == ".geojson":
        listed = json.loads(path.read_text("utf-8-sig", "replace"), strict=False).get("features", [])
        if (lost := sum(bool(one and one.get("geometry")) for one in listed) - (~features.geometry.isna()).sum()) > 0:
            raise FeatureError(f"{path}: {lost} of its features are not valid GeoJSON. Export it again.")
    if path.suffix.lower() == ".shp":
        with path.open("rb") as file:
            stated = 2 * int.from_bytes(file.read(28)[24:], "big")
        if path.stat().st_size < stated:
            raise FeatureError(f"{path} is cut off: {path.stat().st_size} of {stated} bytes. Copy it again.")


def _copy_geopackage(target: Path, draft: Path) -> str | None:
    """Start the draft from the existing file, to keep its other layers. Returns its layer, if it has just one."""
    if not target.is_file() or not target.stat().st_size:
        return None
    journal = target.with_name(target.name + "-wal")
    if journal.exists():
        raise WriteError(f"{target} is open in another program ({journal.name} exists). Close it there first.")
    existing = _spatial_layers(target)
    shutil.copy(target, draft)
    return existing[0] if len(existing) == 1 else None


def _plain(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Parquet keeps all of ``attrs``, and those may name the user's own files."""
    features = features.copy(deep=False)
    features.attrs = {key: value for key, value in features.attrs.items() if key == coverage.KEY}
    return features


def _fitted(features: gpd.GeoDataFrame, driver: str, path: Path) -> gpd.GeoDataFrame:
    """Make features fit a format, or refuse if something would be lost."""
    features = rename_clashes(features, ["fid"])  # GDAL would take such a column for its own key
    if driver == _SHAPEFILE:
        for name, values in features.drop(columns=features.geometry.name).items():
            too_long = any(isinstance(text, str) and len(text.encode()) > _SHAPEFILE_TEXT_BYTES for text in values)
            if too_long or len(str(name).encode()) > _SHAPEFILE_NAME_BYTES:
                raise WriteError(f"{path}: a shapefile would cut the column {name!r} or its text short. Use .gpkg.")
    return features.to_crs("EPSG:4326") if driver == "GeoJSON" else features  # RFC 7946 allows no other
