"""The USGS Historical Topographic Map Collection, from its published inventory."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.errors import SourceError
from mapkit.files import replacing
from mapkit.sources.fetching import MONTH, cached, fetch
from mapkit.sources.places import in_degrees

INVENTORY = "https://prd-tnm.s3.amazonaws.com/StagedProducts/Maps/Metadata/historicaltopo.zip"
EDGES = ["west", "south", "east", "north"]
_COLUMNS = {"scan_id": "scan_id", "map_name": "title", "map_scale": "scale", "date_on_map": "year"}
_COLUMNS |= {"imprint_year": "imprint_year", "geotiff_url": "url"} | {f"{edge}bc": edge for edge in EDGES}


def usgs_sheets(
    place: Any, scale: int | Sequence[int] | None = None, years: int | tuple[int, int] | None = None
) -> gpd.GeoDataFrame:
    """List the georeferenced sheets that show a place, with their outlines, oldest first.

    Parameters
    ----------
    place
        A sheet, features, a geometry in degrees, (lon, lat) or (west, south, east, north).
    scale
        One or several denominators, such as 24000.
    years
        The year on the map, or the first and the last.
    """
    ground, table = in_degrees(place), _inventory()
    if scale is not None:
        table = table[table["scale"].isin(np.atleast_1d(scale))]
    if years is not None:
        table = table[table["year"].between(np.min(years), np.max(years)).fillna(False)]
    outlines = shapely.box(*table[EDGES].to_numpy(float).T)
    # A neighbor that only touches an area does not show it.
    shows = shapely.intersects(ground, outlines) & ~(shapely.touches(ground, outlines) & bool(ground.area))
    found = gpd.GeoDataFrame(table[shows], geometry=outlines[shows], crs="EPSG:4326")
    return found.sort_values(["year", "imprint_year", "scan_id"], ignore_index=True)


def _inventory() -> pd.DataFrame:
    """Read the few columns that matter from a quick copy, which is made anew with each download."""
    archive = cached(INVENTORY, "historicaltopo.zip")
    copy = archive.with_suffix(".parquet")

    def convert(path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as members, members.open("historicaltopo.csv") as file:
                table = pd.read_csv(file, usecols=list(_COLUMNS), dtype="string", keep_default_na=False)
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise SourceError(
                f"{INVENTORY} is not the inventory that mapkit knows ({error}). Try later, or upgrade."
            ) from error
        table = table.rename(columns=_COLUMNS)[list(_COLUMNS.values())]
        for name in table.columns.drop(["title", "url"]):
            table[name] = pd.to_numeric(table[name], errors="coerce").astype("Float64" if name in EDGES else "Int64")
        with replacing(copy) as draft:  # scans that are not georeferenced have "Unregistered" for a URL
            table[table["url"].str.startswith("http")].dropna(subset=EDGES).to_parquet(draft)

    fetch(INVENTORY, archive, convert, MONTH if copy.exists() else 0)
    return pd.read_parquet(copy)
