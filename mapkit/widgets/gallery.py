"""A gallery of collected symbols, the most doubtful first."""

from functools import partial
from typing import Any

import cv2
import geopandas as gpd
import ipywidgets
import numpy as np
import pandas as pd
import xarray as xr
from ipyevents import Event

from mapkit import symbols
from mapkit.colors import BAD, GOOD, MUTED, rgb
from mapkit.features.selection import is_rejected
from mapkit.files import PathLike
from mapkit.review.label_file import default_path
from mapkit.review.reviewing import ACCEPTED, REJECTED, Review
from mapkit.review.worksheet import FEATURES
from mapkit.sheets.cutouts import cut_outs
from mapkit.sheets.frame import Frame
from mapkit.symbols.seeds import seed_layer
from mapkit.widgets.backdrop import encoded
from mapkit.widgets.base import Command, bar
from mapkit.widgets.saving import Saving

_COLUMNS, _ROWS, _TILE = 10, 5, 96
_SURROUNDINGS = 1.6  # times a box's longer side
SEED = "is_seed"


class SymbolGallery(Saving):
    """Shows what `symbols.collect` found. A click rejects a window; with Shift, it makes it a seed.

    `seeds` and `within` are those that the boxes were collected with, for collecting again.
    Every click is saved in `path`, by default in ``mapkit-labels/``.
    """

    page: int
    _shown: pd.Index
    _tiles: list[np.ndarray]

    def __init__(
        self,
        sheet: xr.DataArray,
        boxes: gpd.GeoDataFrame,
        seeds: Any = (),
        within: Any = None,
        path: PathLike | None = None,
    ) -> None:
        super().__init__()
        self.scan, self._given, self._within, self._frame = sheet, seed_layer(seeds), within, Frame.of(sheet)
        self.mode = ipywidgets.ToggleButtons(
            options=["Click rejects", "Click makes a seed"], style={"button_width": "auto"}
        )
        self._image = ipywidgets.Image(
            format="jpeg", layout={"max_width": f"{_COLUMNS * _TILE}px", "object_fit": "fill"}
        )
        self._clicks = Event(source=self._image, watched_events=["click"])
        self._clicks.on_dom_event(self.guarded(self._on_click))
        self.listen_to_keys(self._image)
        buttons = self.buttons(
            [
                Command(",", partial(self.turn, -1), "Previous"),
                Command(".", partial(self.turn, 1), "Next"),
                Command("c", self.collect_again, "Collect again", "Collect again, with the new seeds and rejections"),
            ]
        )
        self.lay_out(bar(self.mode, *buttons, *self.history_buttons), self._image)
        self._open(boxes, path or default_path(self._frame.scan, "symbols"))

    @property
    def features(self) -> gpd.GeoDataFrame:
        """The boxes with their `review`, as `symbols.train` and `symbols.outline` take them."""
        return self.worksheet.saved(FEATURES)

    @property
    def seeds(self) -> gpd.GeoDataFrame:
        """The first seeds, the new ones and the rejected windows, as `symbols.collect` takes them."""
        rows = self.features
        marked = rows[is_rejected(rows) | rows.get(SEED, pd.Series(False, rows.index)).eq(True)]
        given = self._given.to_crs(rows.crs) if self._given.crs else self._given.set_crs(rows.crs)
        return pd.concat([given, marked], ignore_index=True)

    def collect_again(self) -> None:
        """Collect with the present seeds. What has been judged stays so."""
        self.say("Collecting…")
        self._open(symbols.collect(self.scan, self.seeds, self._within), self.path)

    def turn(self, pages: int) -> None:
        """Go forward or back by some pages."""
        self.page = int(np.clip(self.page + pages, 0, max(len(self.worksheet[FEATURES]) - 1, 0) // (_COLUMNS * _ROWS)))
        self.worksheet.remember("page", self.page)
        self.refresh()

    def mark(self, place: int, as_seed: bool) -> None:
        """Reject the window at a place on the page, or make it a seed. Doing so again takes that back."""
        if place < len(self._shown):
            fid, review = self._shown[place], ACCEPTED if as_seed else REJECTED
            again = self.worksheet[FEATURES]["review"][fid] == review
            values = {"review": None if again else review, SEED: as_seed and not again}
            self.worksheet.commit("mark", self.worksheet.changing(FEATURES, [fid], values))
            self.refresh()

    def picture(self) -> np.ndarray:
        """What the widget shows now."""
        return self._picture

    def refresh(self) -> None:
        """Show the worksheet as it is now."""
        rows, first = self.worksheet[FEATURES], self.page * _COLUMNS * _ROWS
        page = rows.loc[pd.to_numeric(rows["confidence"]).sort_values(kind="stable").index[first:][: _COLUMNS * _ROWS]]
        if not page.index.equals(self._shown):
            self._shown, self._tiles = page.index, cut_outs(self.scan, page.bounds.to_numpy(), _SURROUNDINGS, _TILE)
        self._picture = np.full((max(-(-len(page) // _COLUMNS), 1) * _TILE, _COLUMNS * _TILE, 3), 255, np.uint8)
        for place, (tile, review) in enumerate(zip(self._tiles, page["review"], strict=True)):
            top, left = np.multiply(divmod(place, _COLUMNS), _TILE)
            color, width = {REJECTED: (BAD, 7), ACCEPTED: (GOOD, 7)}.get(review, (MUTED, 1))
            marked = cv2.rectangle(tile.copy(), (0, 0), (_TILE - 1, _TILE - 1), rgb(color), width)
            if review == REJECTED:
                cv2.line(marked, (0, _TILE), (_TILE, 0), rgb(color), 2, cv2.LINE_AA)
            self._picture[top : top + _TILE, left : left + _TILE] = marked
        self._image.value = encoded(self._picture)[1]
        self.say(f"{first + bool(len(page))} to {first + len(page)} of {len(rows):,}, the most doubtful first.")
        self.update_stills()

    def _open(self, boxes: gpd.GeoDataFrame, path: PathLike) -> None:
        review = Review(self._frame, boxes, path)
        self.worksheet, self._shown, self._tiles = review.worksheet, pd.Index([]), []
        self.page = 0 if review.is_new else self.worksheet.recall("page", 0)
        self.turn(0)

    def _on_click(self, event: dict[str, Any]) -> None:
        place = int(event["dataY"] // _TILE * _COLUMNS + min(event["dataX"] // _TILE, _COLUMNS - 1))
        self.mark(place, as_seed=event["shiftKey"] or bool(self.mode.index))
