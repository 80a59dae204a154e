"""The label file: a GeoPackage that takes one action at a time, and remembers how to undo each."""

import functools
import json
import re
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import geopandas as gpd
import pandas as pd
import pyogrio
import pyproj

from mapkit.errors import ConflictError, FeatureError, WriteError
from mapkit.files import PathLike, replacing
from mapkit.review.geopackage import KEY, add_missing_columns, column_types, quoted, transaction

FORMAT_VERSION = 1
FOLDER = Path("mapkit-labels")
_TABLES = f"""
CREATE TABLE mapkit_state (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE mapkit_history (
    number INTEGER PRIMARY KEY AUTOINCREMENT, sheet TEXT, action TEXT, undone INTEGER DEFAULT 0, changes TEXT
);
INSERT INTO mapkit_state VALUES ('format', '{FORMAT_VERSION}')
"""

Values = dict[str, Any]
Schema = Mapping[str, Mapping[str, str]]  # each layer's first columns, with their pandas types


class Change(NamedTuple):
    """One row's values `before` and `after`. Before an insertion and after a deletion there are none."""

    layer: str
    fid: int | None
    before: Values | None
    after: Values | None


class LabelFile:
    """Opens a label file, or makes one in the given CRS.

    A change is made only if the row still holds its `before` values, so that nothing that another
    widget or QGIS has written is overwritten unseen.
    """

    def __init__(self, path: PathLike, schema: Schema, crs: pyproj.CRS | None) -> None:
        self.path, self.layers = Path(path).expanduser().resolve(), tuple(schema)
        if self.path.suffix.lower() != ".gpkg":
            raise WriteError(f"{path}: labels are saved in a GeoPackage. End the name with .gpkg.")
        if not self.path.exists():
            _create(self.path, schema, crs)
        with transaction(self.path, writing=False) as file:
            tables = {name for (name,) in file.execute("SELECT name FROM sqlite_master")}
            if not tables >= {"mapkit_state", *schema}:
                raise FeatureError(f"{path} was not written by this kind of widget. Name a new file to save in.")
            self.srs_ids = dict(file.execute("SELECT table_name, srs_id FROM gpkg_geometry_columns"))
        if (version := self.recall("format")) > FORMAT_VERSION:
            raise FeatureError(f"{path} has format {version}, from a later mapkit. Upgrade mapkit.")
        stated = pyogrio.read_info(self.path, layer=self.layers[0])["crs"]
        self.crs = pyproj.CRS(stated) if stated else None

    def stamp(self) -> list[tuple[int, int]]:
        """A value that changes when anyone writes to the file."""
        parts = (self.path, self.path.with_name(f"{self.path.name}-wal"))
        return [(part.stat().st_mtime_ns, part.stat().st_size) for part in parts if part.exists()]

    def read(self, layer: str) -> gpd.GeoDataFrame:
        """Read a layer as any GIS would."""
        self.recall("format")  # GDAL opens the file read-only, and so could not roll back a killed action
        return gpd.read_file(self.path, layer=layer)

    def rows(self, layer: str, sheet: str, fids: Sequence[int] | None = None) -> pd.DataFrame:
        """Read one sheet's rows, or some of them, as SQLite holds them. Rows added in QGIS name no sheet."""
        some = "" if fids is None else f" AND {KEY} IN ({','.join(str(int(fid)) for fid in fids)})"
        with transaction(self.path, writing=False) as file:
            found = file.execute(f"SELECT * FROM {quoted(layer)} WHERE coalesce(sheet, ?1) = ?1{some}", (sheet,))
            table = pd.DataFrame(found.fetchall(), columns=[name for name, *_ in found.description], dtype=object)
        return table.set_index(table.pop(KEY).astype("int64"))

    def types(self, layer: str) -> dict[str, str]:
        """Give a layer's columns with their GeoPackage types."""
        with transaction(self.path, writing=False) as file:
            return column_types(file, layer)

    def commit(self, sheet: str, action: str | None, changes: Sequence[Change]) -> tuple[int | None, list[Change]]:
        """Make all the changes or none. Returns the action's number, and the changes with their keys.

        An `action` with no name is left out of the history.
        """
        with transaction(self.path) as file:
            for layer in {change.layer for change in changes}:
                add_missing_columns(file, layer, [one.after for one in changes if one.layer == layer and one.after])
            made = _apply(file, changes)
            if action is None:
                return None, made
            record = sheet, action, json.dumps(made, default=lambda blob: [blob.hex()])
            return file.execute("INSERT INTO mapkit_history VALUES (NULL, ?, ?, 0, ?)", record).lastrowid, made

    def replay(self, number: int, undo: bool) -> tuple[str, list[Change]]:
        """Undo or redo an action. Returns its name and the changes made."""
        with transaction(self.path) as file:
            action, record = file.execute(
                "SELECT action, changes FROM mapkit_history WHERE number = ?", (number,)
            ).fetchone()
            changes = [Change(*fields) for fields in json.loads(record, object_hook=_with_blobs)]
            if undo:
                changes = [Change(layer, fid, after, before) for layer, fid, before, after in reversed(changes)]
            file.execute("UPDATE mapkit_history SET undone = ? WHERE number = ?", (undo, number))
            return action, _apply(file, changes)

    def history(self, sheet: str) -> tuple[list[int], list[int]]:
        """List the actions that can be undone and redone, each with the next one last."""
        with transaction(self.path, writing=False) as file:
            actions = file.execute("SELECT number, undone FROM mapkit_history WHERE sheet = ?", (sheet,)).fetchall()
        done = sorted(number for number, undone in actions if not undone)
        return done, sorted((number for number, _ in actions if number > max(done, default=0)), reverse=True)

    def remember(self, key: str, value: Any) -> None:
        """Save something that a widget needs in order to resume."""
        with transaction(self.path) as file:
            file.execute("INSERT OR REPLACE INTO mapkit_state VALUES (?, ?)", (key, json.dumps(value)))

    def recall(self, key: str, default: Any = None) -> Any:
        """Read what `remember` saved."""
        with transaction(self.path, writing=False) as file:
            found = file.execute("SELECT value FROM mapkit_state WHERE key = ?", (key,)).fetchone()
        return json.loads(found[0]) if found else default


def default_path(name: str, purpose: str) -> Path:
    """Where a widget saves when it is given no path."""
    safe = re.sub(r"[^\w.-]+", "-", name)
    return FOLDER / f"{safe}.{purpose}.gpkg"


def _create(path: Path, schema: Schema, crs: pyproj.CRS | None) -> None:
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for layer, columns in schema.items():
            empty = gpd.GeoDataFrame(
                {name: pd.Series(dtype=kind) for name, kind in columns.items()}, geometry=[], crs=crs
            )
            pyogrio.write_dataframe(empty, draft, layer, "GPKG", geometry_type="Unknown", SPATIAL_INDEX="NO")
        with transaction(draft) as file:
            for statement in _TABLES.split(";"):
                file.execute(statement)


def _with_blobs(values: Values) -> Values:
    return {name: bytes.fromhex(value[0]) if isinstance(value, list) else value for name, value in values.items()}


def _apply(file: sqlite3.Connection, changes: Sequence[Change]) -> list[Change]:
    made, columns = [], functools.cache(functools.partial(column_types, file))
    for layer, fid, before, after in changes:
        # A row is deleted only if no column at all has changed.
        expected = {name: before.get(name) for name in columns(layer)} if before and not after else before or {}
        statement = _statement(layer, tuple(expected), tuple(after or ()))
        done = file.execute(statement, (*(after or {}).values(), fid, *expected.values()))
        if done.rowcount != 1:
            raise ConflictError("That feature has just been changed in another widget or program. Look at it again.")
        made.append(Change(layer, done.lastrowid if fid is None else fid, before, after))
    # GDAL caches a layer's extent here, and works it out afresh if it is unset.
    file.execute("UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL")
    return made


@functools.lru_cache(maxsize=64)
def _statement(layer: str, expected: tuple[str, ...], written: tuple[str, ...]) -> str:
    table, unchanged = quoted(layer), "".join(f" AND {quoted(name)} IS ?" for name in expected)
    if not expected:
        return (
            f"INSERT OR IGNORE INTO {table} ({', '.join(map(quoted, written))}, {KEY}) VALUES ({'?, ' * len(written)}?)"
        )
    if not written:
        return f"DELETE FROM {table} WHERE {KEY} = ?{unchanged}"
    return f"UPDATE {table} SET {', '.join(f'{quoted(name)} = ?' for name in written)} WHERE {KEY} = ?{unchanged}"
