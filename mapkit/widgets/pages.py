"""The sheets that a widget steps through. Files are opened only when they are wanted."""

import os
from collections.abc import Sequence
from pathlib import Path

import xarray as xr

from mapkit.errors import ArgumentError
from mapkit.files import PathLike
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import list_scans, open_sheet

Sheets = xr.DataArray | PathLike | Sequence[xr.DataArray | PathLike]


class Pages:
    """One sheet, a list of sheets or paths, or a folder of pictures."""

    def __init__(self, sheets: Sheets) -> None:
        if isinstance(sheets, str | os.PathLike) and Path(sheets).expanduser().is_dir():
            self._pages: list = list_scans(sheets)
            self.title = Path(sheets).expanduser().resolve().name
            return
        self._pages = [sheets] if isinstance(sheets, xr.DataArray | str | os.PathLike) else list(sheets)
        if not self._pages:
            raise ArgumentError("There is no sheet to label. Give a sheet, a list of them, or a folder.")
        self.title = Frame.of(self[0]).scan + ("" if len(self) == 1 else "-and-others")

    def __len__(self) -> int:
        return len(self._pages)

    def __getitem__(self, number: int) -> xr.DataArray:
        page = self._pages[number]
        return open_sheet(page) if isinstance(page, str | os.PathLike) else page

    def named(self, scans: set[str]) -> list[xr.DataArray]:
        """Open the pages that may be among the given scans."""
        names = {scan.rpartition("@")[0] for scan in scans}
        return [
            self[number]
            for number, page in enumerate(self._pages)
            if isinstance(page, xr.DataArray) or Path(page).name in names
        ]
