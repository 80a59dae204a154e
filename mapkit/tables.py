"""Read small tables as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mapkit.errors import TableError
from mapkit.files import PathLike, replacing

MAX_BYTES = 200 * 2**20
_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 30  # lines
_FORMULA = r"(?='*[-=+@\t\r])"  # a spreadsheet would run text that starts so, unless an apostrophe goes first
_GUARDED = re.compile(f"^'{_FORMULA}")

Columns = Mapping[str, Sequence[str]]  # each column's name, and its other spellings


@dataclass(frozen=True)
class Table:
    """`cells` as text, indexed by the row numbers that a spreadsheet shows, and the `preamble` above the header."""

    name: str
    cells: pd.DataFrame
    preamble: str
    grouping_marks: str
    unit: str = "row"

    def only(self, rows: pd.Index) -> "Table":
        """Keep some rows."""
        return replace(self, cells=self.cells.loc[rows])

    def numbers(self, column: str, unambiguous: bool = True) -> np.ndarray:
        """Read a column of numbers, with decimal points or decimal commas.

        With `unambiguous`, a column is refused if every comma or point in it might group thousands.
        """
        texts = self.cells[column].str.replace("\N{MINUS SIGN}", "-")
        for mark in self.grouping_marks if unambiguous else "":
            marked = texts[texts.str.contains(mark, regex=False)]
            if len(marked) and marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}").all():
                problem = f"{column} is {marked.iloc[0]!r}, whose {mark!r} may mark thousands or decimals."
                raise self.error(marked.index[0], f"{problem} Save the table with no thousands separators.")
        values = pd.to_numeric(texts.str.replace(",", ".", regex=False), errors="coerce").to_numpy(
            float, na_value=np.nan
        )
        if (bad := ~np.isfinite(values)).any():
            text = texts[bad].iloc[0]
            problem = f"{text!r}, not a plain number" if text else "empty"
            raise self.error(texts.index[bad][0], f"{column} is {problem}. Correct that row, or delete it.")
        return values

    def error(self, row: int, problem: str) -> TableError:
        """Make the error for one row."""
        return TableError(f"{self.name}, {self.unit} {row}: {problem}")


def read_table(source: PathLike | pd.DataFrame, required: Columns, optional: Columns | None = None) -> Table:
    """Read a CSV file, or take a DataFrame, and give its known columns their standard names.

    The separator, letter case, empty rows and lines above the header do not matter.
    """
    names = {
        _key(spelling): name
        for name, others in {**required, **(optional or {})}.items()
        for spelling in (name, *others)
    }
    if isinstance(source, pd.DataFrame):
        name, preamble, separator, header = "The table", "", ",", [str(column) for column in source.columns]
        rows = dict(enumerate(source.astype(object).where(source.notna(), "").map(str).to_numpy().tolist(), 1))
    else:
        name = str(source)
        preamble, separator, header, rows = _split(name, read_text(source), names, set(required))
    header = [names.get(_key(cell), cell.strip()) for cell in header]
    if missing := [column for column in required if column not in header]:
        raise TableError(f"{name} has no column {', '.join(missing)}. Its header must name {', '.join(required)}.")
    if twice := [column for column in header if column and header.count(column) > 1]:
        raise TableError(f"{name} has two columns for {twice[0]}. Delete or rename one.")

    cells = {}
    for number, row in rows.items():
        texts = [_GUARDED.sub("", cell.strip()) for cell in row] + [""] * (len(header) - len(row))
        if any(texts[len(header) :]):
            raise TableError(
                f"{name}, row {number}: it has more cells than the header. Quote any cell that holds the separator."
            )
        if any(texts[1:]) or (texts[0] and not texts[0].startswith("#")):
            cells[number] = texts[: len(header)]
    table = pd.DataFrame(list(cells.values()), index=list(cells), columns=header, dtype="string")
    return Table(name, table.drop(columns="", errors="ignore"), preamble, "," if separator == "," else ",.")


def write_table(table: pd.DataFrame, path: PathLike) -> None:
    """Write a CSV file, atomically, in which text stays text in a spreadsheet. `read_table` undoes that."""
    safe = table.astype(object).map(
        lambda value: re.sub(f"^{_FORMULA}", "'", value) if isinstance(value, str) else value
    )
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8-sig")


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def read_text(file: PathLike) -> str:
    """Read a UTF-8 file of a size that a table may have."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise TableError(f"{path} does not exist or is not a file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path} is past the limit of {MAX_BYTES >> 20} MiB for a table. Check that it is one.")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TableError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error


def _split(
    name: str, text: str, names: dict[str, str], required: set[str]
) -> tuple[str, str, list[str], dict[int, list[str]]]:
    """Take as the header the first line, under any separator, that names the most of the required columns."""
    lines = text.split("\n", _HEADER_WITHIN)

    def cells(part: str, separator: str) -> list[list[str]]:
        return list(csv.reader(io.StringIO(part), delimiter=separator, skipinitialspace=True, strict=False))

    def named(choice: tuple[int, str]) -> tuple[int, bool]:
        header = cells(lines[choice[0]] + "\n", choice[1])[0]
        # A title may well mention the columns, with spaces between its words.
        return len(required & {names.get(_key(cell)) for cell in header}), choice[1] != " "

    try:
        choices = [(line, separator) for line in range(len(lines[:_HEADER_WITHIN])) for separator in _SEPARATORS]
        first, separator = max(choices, key=named)
        header, *rows = cells("\n".join(lines[first:]) + "\n", separator)
    except csv.Error as error:
        raise TableError(f"{name} is not a CSV table ({error}). Save it as 'CSV UTF-8'.") from error
    return "\n".join(lines[:first]), separator, header, dict(enumerate(rows, first + 2))
