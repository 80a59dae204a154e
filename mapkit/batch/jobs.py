"""Plan a batch: one job for each sheet, with its parameters and a key that changes when its inputs do."""

import hashlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
import papermill

from mapkit.errors import ArgumentError
from mapkit.files import PathLike
from mapkit.sheets.opening import list_scans
from mapkit.tables import Table, read_table

SHEET, OUTPUT = "sheet_path", "output"
_NUMBER = r"[-+]?(0|[1-9]\d*)([.,]\d+)?([eE][-+]\d+)?"  # with a leading zero it is a code
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Job:
    """A `notebook` to run with `parameters`. `name` is that of its folder, and `year` is for the table of sheets."""

    name: str
    notebook: Path
    parameters: dict[str, Any]
    key: str
    year: int | None


def plan(notebook: PathLike, sheets: PathLike | pd.DataFrame, shared: Mapping[str, Any], output: Path) -> list[Job]:
    """List the jobs for a folder of scans, or for a table of `sheet_path` and any of the notebook's parameters."""
    path, (code, accepted) = Path(notebook).expanduser().absolute(), _read_notebook(notebook)
    if unknown := set(shared) - set(accepted) | {SHEET, OUTPUT} & set(shared):
        raise ArgumentError(
            f"{notebook} takes no shared parameter {', '.join(sorted(unknown))}. It has {', '.join(accepted)}."
        )
    rows: list[dict[str, Any]]
    if not isinstance(sheets, pd.DataFrame) and Path(sheets).expanduser().is_dir():
        rows = [
            {SHEET: str(scan.absolute())} for scan in list_scans(sheets) if not scan.resolve().is_relative_to(output)
        ]
    else:
        rows = _read_rows(sheets, accepted)
    if not rows:
        raise ArgumentError("The batch has no sheets. Give a folder of scans, or a table with a row for each.")

    stems = [_folder_name(row.get(SHEET, "")) for row in rows]
    counts, jobs = Counter(stem.casefold() for stem in stems), {}
    for stem, row in zip(stems, rows, strict=True):
        name = stem if counts[stem.casefold()] == 1 else f"{stem}-{_digest(row)[:8]}"
        parameters = {**shared, **{key: value for key, value in row.items() if key in accepted}}
        key = _digest(
            [code, parameters, [_stamps(value) for value in parameters.values()], version("mapkit-historical")]
        )
        jobs[name] = Job(name, path, parameters, key, row.get("year"))  # a row that is repeated is one job
    return list(jobs.values())


def typed(text: str) -> Any:
    """Read a parameter that was given as text."""
    if re.fullmatch(_NUMBER, text):
        return json.loads(text.lstrip("+").replace(",", "."))
    return _WORDS.get(text.lower(), text)


def _folder_name(sheet_path: str) -> str:
    stem = unicodedata.normalize("NFC", Path(sheet_path).stem)
    return re.sub(r"[^\w.-]+", "_", stem).strip(".")[:80] or "sheet"


def _read_notebook(path: PathLike) -> tuple[list[str], list[str]]:
    """Give a notebook's code, and the names of its parameters."""
    try:
        cells = nbformat.read(Path(path).expanduser(), 4).cells
        accepted = list(papermill.inspect_notebook(Path(path).expanduser()))
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ArgumentError(f"{path} is not a notebook that can be read ({str(error)[:120]}).") from error
    if not {SHEET, OUTPUT} <= set(accepted):
        raise ArgumentError(
            f"{path} needs a cell tagged 'parameters' that sets {SHEET} and {OUTPUT}, a folder to write in."
        )
    return [cell.source for cell in cells if cell.cell_type == "code"], accepted


def _read_rows(source: PathLike | pd.DataFrame, accepted: list[str]) -> list[dict[str, Any]]:
    names = [name for name in dict.fromkeys([*accepted, "year"]) if name not in (SHEET, OUTPUT)]
    table = read_table(source, {SHEET: ("path", "file", "sheet")}, dict.fromkeys(names, ()))
    root = Path.cwd() if isinstance(source, pd.DataFrame) else Path(source).expanduser().absolute().parent
    columns = {name: _column(table, name, root) for name in (SHEET, *names) if name in table.cells}
    return [{name: values[row] for name, values in columns.items() if row in values} for row in table.cells.index]


def _column(table: Table, name: str, root: Path) -> dict[int, Any]:
    """Give the values that are filled in, by row. Paths are relative to the table."""
    filled = table.only(table.cells.index[table.cells[name] != ""])
    texts = filled.cells[name]
    if name.endswith("_path"):
        return {row: str(root / os.path.expanduser(text.replace("\\", "/"))) for row, text in texts.items()}  # noqa: PTH111
    has_codes = texts.str.fullmatch(r"0\d+").any()
    numeric = filled.only(texts.index[(name == "year") | (texts.str.fullmatch(_NUMBER) & (not has_codes))])
    numbers = dict(zip(numeric.cells.index, numeric.numbers(name).tolist(), strict=True))
    return {row: _WORDS.get(text.lower(), text) for row, text in texts.items()} | {
        row: int(number) if number.is_integer() else number for row, number in numbers.items()
    }


def _stamps(value: Any) -> list[tuple]:
    """If a parameter names a file, note its size and time, and those of its sidecars."""
    if isinstance(value, list):
        return [stamp for item in value for stamp in _stamps(item)]
    if not isinstance(value, str) or not os.path.isfile(value):  # noqa: PTH113 (text may be too long for a path)
        return []
    path = Path(value)
    siblings = (
        entry for entry in os.scandir(path.parent) if entry.name.startswith(f"{path.stem}.") and entry.is_file()
    )
    return sorted((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in siblings)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
