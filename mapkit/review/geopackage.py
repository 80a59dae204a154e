"""Single rows of a GeoPackage, through SQLite. GDAL's Python bindings can only rewrite whole layers."""

import functools
import math
import sqlite3
import struct
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from mapkit.errors import WriteError

KEY, GEOMETRY = "fid", "geom"  # as GDAL names them
_LOCK_SECONDS = 10
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "REAL"}


@contextmanager
def transaction(path: Path, writing: bool = True) -> Iterator[sqlite3.Connection]:
    """Open the file for one all-or-nothing piece of work. SQLite rolls back what a killed process left half done."""
    try:
        with closing(
            sqlite3.connect(f"{path.as_uri()}?mode=rw", _LOCK_SECONDS, isolation_level=None, uri=True)
        ) as file:
            _define_index_functions(file)
            file.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield file
            file.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise WriteError(
            f"Cannot use {path}: {error}. It is unchanged. Check that it is a label file, that no other program is "
            "editing it, and that its disk has room."
        ) from error


def quoted(name: str) -> str:
    """Make a name safe to put in SQL."""
    return '"' + name.replace('"', '""') + '"'


def column_types(file: sqlite3.Connection, layer: str) -> dict[str, str]:
    """List a layer's columns, but for its key, with their declared types."""
    return {name: kind for _, name, kind, *_ in file.execute(f"PRAGMA table_info({quoted(layer)})") if name != KEY}


def add_missing_columns(file: sqlite3.Connection, layer: str, rows: list[dict[str, Any]]) -> None:
    """Give a layer each column that the rows name, typed by the first value in it."""
    known = {name.lower() for name in column_types(file, layer)}
    for name in dict.fromkeys(name for names in dict.fromkeys(map(tuple, rows)) for name in names):
        if name.lower() not in known:
            first = next((row[name] for row in rows if row.get(name) is not None), "")
            file.execute(f"ALTER TABLE {quoted(layer)} ADD COLUMN {quoted(name)} {_TYPES.get(type(first), 'TEXT')}")


def plain(value: Any) -> Any:
    """Turn a table's value into one that SQLite holds."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return None
    return value if isinstance(value, bool | int | float | str) else str(value)


def to_blobs(shapes: np.ndarray, srs_id: int) -> list[bytes]:
    """Encode geometries as section 2.1.3 of the GeoPackage standard says: a header with no envelope, then WKB."""
    header = struct.pack("<2sBBi", b"GP", 0, 1, srs_id)
    return [header + wkb for wkb in shapely.to_wkb(shapes, output_dimension=2)]


def from_blobs(blobs: Iterable[bytes | None]) -> np.ndarray:
    """Decode geometries, whichever program wrote them."""
    bodies = [blob and blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] for blob in blobs]
    return shapely.from_wkb(np.array(bodies, object))


def _define_index_functions(file: sqlite3.Connection) -> None:
    """If QGIS has added a spatial index, its triggers call these."""

    def bound(side: int, blob: bytes) -> float:
        return from_blobs([blob])[0].bounds[side]

    file.create_function("ST_IsEmpty", 1, lambda blob: blob and from_blobs([blob])[0].is_empty)
    for side, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
        file.create_function(name, 1, functools.partial(bound, side))
