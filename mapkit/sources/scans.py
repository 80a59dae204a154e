"""Download the scans that a catalog lists, and keep what it says of each."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

import geopandas as gpd
import pandas as pd
import shapely
import xarray as xr
from tqdm.auto import tqdm

from mapkit.errors import ArgumentError, RefusalError, SheetError, SourceError
from mapkit.files import PathLike
from mapkit.sheets import opening
from mapkit.sheets.frame import Frame
from mapkit.sheets.records import FIELDS, write_record
from mapkit.sources.fetching import cached, fetch
from mapkit.sources.iiif import place_panel
from mapkit.sources.usgs import EDGES

_log = logging.getLogger(__name__)


def open_sheet(row: Any) -> xr.DataArray:
    """Open one row of `usgs_sheets`, `iiif_scans` or `iiif_panels`, downloading it into the cache the first time.

    Its ``attrs`` keep the `title`, `year`, `imprint_year`, `scale` and `neatline`, where the catalog has them.
    """
    if isinstance(row, pd.DataFrame) or "url" not in row:
        raise ArgumentError("Give one row of a catalog, such as sheets.iloc[0].")
    sheet = opening.open_sheet(_download(row, None))
    return place_panel(sheet, row["panel"]) if isinstance(row.get("panel"), str) else sheet


def download(catalog: pd.DataFrame, folder: PathLike | None = None) -> pd.DataFrame:
    """Download every row's scan into a folder, by default the cache, and return the catalog with their `sheet_path`.

    `mapkit.batch` takes that table. A scan that cannot be had stops nothing: it gets an `error` instead.
    A site's refusal does stop it; a rerun goes on from there.
    """
    if "url" not in getattr(catalog, "columns", ()):
        raise ArgumentError("catalog must be a table with a url column, as usgs_sheets and iiif_scans give.")
    outcomes: list[tuple] = []
    for _, row in tqdm(catalog.iterrows(), "Downloading", len(catalog), unit="scan", delay=1):
        try:
            outcomes.append((str(_download(row, folder)), row.get("error")))
        except RefusalError:
            raise  # to ask on would be to work around it
        except SourceError as error:
            _log.warning("%s", error)
            outcomes.append((None, str(error)))
    return catalog.assign(**pd.DataFrame(outcomes, catalog.index, ["sheet_path", "error"]))


def _download(row: Mapping[str, Any], folder: PathLike | None) -> Path:
    url = row["url"]
    *_, identifier, _, _, _, last = ["scan"] * 5 + [unquote(part) for part in urlparse(url).path.split("/")]
    # Every IIIF image is called default.jpg, so it is named for its identifier.
    stem = identifier[-60:] if last.startswith("default.") else Path(last).stem[-100:]
    name = f"{stem}-{cached(url, '').name[:6]}{Path(last).suffix[:9]}"  # two addresses may end alike
    name = re.sub(r"[^\w.-]+", "_", name).lstrip(".")
    target = cached(url, name) if folder is None else Path(folder).expanduser().absolute() / name

    def check(path: Path) -> None:
        try:
            opening.open_sheet(path)
        except SheetError as error:
            raise SourceError(
                f"{url} did not give a whole picture. It may be down, or may be blocking programs."
            ) from error

    frame = Frame.of(opening.open_sheet(fetch(url, target, check)))
    record = {name: row[name] for name in FIELDS if pd.notna(row.get(name))}
    if frame.crs and all(edge in row for edge in EDGES):
        # The catalog's edges are in the sheet's own datum, and parallels bow.
        edges = shapely.box(*(float(row[edge]) for edge in EDGES))
        neatline = gpd.GeoSeries([edges.segmentize(edges.length / 128)], crs=frame.crs.geodetic_crs).to_crs(frame.crs)
        record["neatline"] = shapely.to_wkt(frame.to_pixels(neatline[0]), 1)
    write_record(target, frame.scan, record)
    return target
