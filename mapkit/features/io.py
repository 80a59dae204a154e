"""Read and write vector files."""

import shutil
import warnings
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import GEOSException

from mapkit.errors import FeatureError, WriteError
from mapkit.features.results import rename_clashes
from mapkit.files import PathLike, replacing
from mapkit.sheets.frame import choose_crs

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile"}
_SHAPEFILE_NAME_BYTES = 10
_SHAPEFILE_TEXT_BYTES = 254


def read_features(path: PathLike, crs: Any = None, layer: str | None = None) -> gpd.GeoDataFrame:
    """Read a GeoPackage, shapefile, GeoJSON or any other vector file that GDAL opens.

    `crs` is for a file that states none, and `layer` for a file that holds several.
    """
    file = Path(path).expanduser()
    if not file.exists():
        raise FeatureError(f"{path} does not exist. Check the path.")
    try:
        layers = _spatial_layers(file)
        if not layers:
            raise FeatureError(f"{path} holds no geometry. Name a vector file, such as a GeoPackage or shapefile.")
        if layer not in layers and (layer is not None or len(layers) > 1):
            raise FeatureError(f"{path} has the layers {', '.join(layers)}. Choose one with layer=.")
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            features = gpd.read_file(file, layer=layer or layers[0])
    except (DataSourceError, DataLayerError, GEOSException, UnicodeDecodeError) as error:
        cause = str(error).split(";")[0]
        raise FeatureError(f"{path} is not a whole vector file ({cause}). Save it again from its source.") from error
    for complaint in complaints:
        warnings.warn(complaint.message, stacklevel=2)
    _check_shapefile_is_whole(file)
    features = features.set_crs(choose_crs(features.crs, crs, path), allow_override=True)
    features.attrs["file"] = str(path)
    return features


def write_features(features: gpd.GeoDataFrame, path: PathLike, layer: str | None = None) -> None:
    """Write features to a .gpkg, .geojson or .shp file, atomically.

    In a GeoPackage only one layer is replaced: `layer`, or else the file's only one, or else the
    one named like the file. A format that cannot hold the data is refused.
    """
    target = Path(path).expanduser()
    if not isinstance(features, gpd.GeoDataFrame):
        raise FeatureError(f"write_features(features, path) takes a GeoDataFrame, not {type(features).__name__}.")
    driver = check_format(target, has_crs=features.crs is not None)
    features = rename_clashes(features, ["fid"])
    if driver == "GeoJSON":
        features = features.to_crs("EPSG:4326")  # the only CRS that RFC 7946 allows
    if driver == "ESRI Shapefile":
        _check_fits_shapefile(features, target)
    try:
        with replacing(target) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided")
            if driver == "GPKG" and target.is_file() and target.stat().st_size:
                _check_not_being_edited(target)
                existing = _spatial_layers(target)
                layer = layer or (existing[0] if len(existing) == 1 else None)
                shutil.copy(target, draft)
            features.to_file(draft, driver=driver, layer=layer if driver == "GPKG" else None)
    except (DataSourceError, DataLayerError) as error:
        raise WriteError(f"Cannot write {path}: {error}. Fix that, or choose another path.") from error
    if driver == "ESRI Shapefile":
        # Left over from the file that was replaced, these would misplace or hide features.
        for suffix in (".qix", ".sbn", ".sbx", *([] if features.crs else [".prj"])):
            target.with_suffix(suffix).unlink(missing_ok=True)


def check_format(path: Path, has_crs: bool) -> str:
    """Return the GDAL driver for a path, or refuse a format that cannot hold such coordinates."""
    if (driver := _DRIVERS.get(path.suffix.lower())) is None:
        raise WriteError(f"Cannot tell a format from the name {path}. End it with {', '.join(_DRIVERS)}.")
    if driver == "GeoJSON" and not has_crs:
        raise WriteError(f"{path}: GeoJSON is read as longitude and latitude, and these have no CRS. Use .gpkg.")
    return driver


def _spatial_layers(path: Path) -> list[str]:
    return [name for name, geometry_type in pyogrio.list_layers(path) if geometry_type]


def _check_shapefile_is_whole(path: Path) -> None:
    """GDAL reads the shapes past a cut as missing, with no error. The header states the true length."""
    if path.suffix.lower() == ".shp":
        with path.open("rb") as file:
            stated = 2 * int.from_bytes(file.read(28)[24:], "big")
        if path.stat().st_size < stated:
            raise FeatureError(f"{path} is cut off: {path.stat().st_size} of {stated} bytes. Copy it again.")


def _check_not_being_edited(path: Path) -> None:
    journal = path.with_name(path.name + "-wal")
    if journal.exists():
        raise WriteError(f"{path} is open in another program ({journal.name} exists). Close it there first.")


def _check_fits_shapefile(features: gpd.GeoDataFrame, path: Path) -> None:
    for name, values in features.drop(columns=features.geometry.name).items():
        too_long = any(isinstance(value, str) and len(value.encode()) > _SHAPEFILE_TEXT_BYTES for value in values)
        if too_long or len(str(name).encode()) > _SHAPEFILE_NAME_BYTES:
            raise WriteError(f"{path}: a shapefile would cut the column {name!r} or its text short. Use .gpkg.")
