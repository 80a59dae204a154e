"""Draw seeds and labels on one sheet, or on many in turn."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import geopandas as gpd
import ipywidgets
import numpy as np
import pandas as pd
import shapely

from mapkit.colors import GOOD
from mapkit.errors import FeatureError
from mapkit.features.selection import class_names, is_rejected
from mapkit.files import PathLike
from mapkit.review.drawing import adding_attached
from mapkit.review.label_file import LabelFile, default_path
from mapkit.review.worksheet import FEATURES, Worksheet
from mapkit.sheets.frame import Frame
from mapkit.widgets.base import Command, bar
from mapkit.widgets.editor import Editor
from mapkit.widgets.layers import Layer, Style, class_styles
from mapkit.widgets.pages import Pages, Sheets
from mapkit.widgets.sketch import HINTS

AREA = "labeled_area"
_SCHEMA = {
    FEATURES: dict.fromkeys(("id", "label", "drawn_as", "sheet"), "string"),
    AREA: dict.fromkeys(("id", "sheet"), "string"),
}
_TOOLS: dict[str, tuple[str, Any]] = {
    "Select": ("v", None),
    "Box": ("b", "box"),
    "Point": ("p", "point"),
    "Line": ("l", "line"),
    "Polygon": ("g", "polygon"),
    "Labeled area": ("e", "polygon"),
}


class SeedLabeler(Editor):
    """Draw boxes, points, lines and polygons, each with a class. Every action is saved at once.

    Parameters
    ----------
    sheets
        A sheet; or a list of sheets or a folder of pictures, to step through.
    classes
        The classes to offer. More can be typed in.
    path
        The GeoPackage to save in and resume from. By default it is in ``mapkit-labels/``.
    """

    def __init__(
        self, sheets: Sheets, classes: Sequence[str] | str = (), path: PathLike | None = None, height: int = 560
    ) -> None:
        super().__init__(height)
        self._pages = Pages(sheets)
        self._selected: tuple[str, int] | None = None
        path = path or default_path(self._pages.title, "seeds")
        self._file = LabelFile(path, _SCHEMA, Frame.of(self._pages[0]).crs)
        given = [classes] if isinstance(classes, str) else [str(name) for name in classes]
        known = list(dict.fromkeys([*given, *self._file.read(FEATURES)["label"].dropna()])) or ["feature"]
        self.label = ipywidgets.Dropdown(options=known, description="Class", layout={"width": "auto"})
        new_class = ipywidgets.Text(placeholder="A new class, then Enter", continuous_update=False)
        new_class.observe(self._add_class, "value")
        names = {f"{name} ({key.upper()})": name for name, (key, _) in _TOOLS.items()}
        self.tool = ipywidgets.ToggleButtons(options=names, style={"button_width": "auto"})
        self.tool.observe(lambda _: self._take_up_tool(), "value")

        self.buttons(Command(key, partial(setattr, self.tool, "value", name)) for name, (key, _) in _TOOLS.items())
        self.buttons(Command(str(number + 1), partial(self._choose_class, number)) for number in range(9))
        self.buttons([Command("escape", self._take_up_tool)])
        on_selection = self.buttons(
            [
                Command("delete", self._delete, "Delete", "Delete the selected shape"),
                Command("c", self._relabel, "Set class", "Give the selected shape the chosen class"),
                Command("f", self._reverse, "Reverse", "Turn the selected line around"),
            ]
        )
        done = Command("w", self.mark_complete, "All labeled", "Everything on this page is labeled")
        turning = [Command(",", partial(self.turn, -1), "Previous"), Command(".", partial(self.turn, 1), "Next")]
        paging = self.buttons([done, *turning * (len(self._pages) > 1)])
        self._heading = ipywidgets.Label()
        self.lay_out(
            bar(self.tool, *on_selection, *self.history_buttons),
            self.view.beside(self._heading, bar(*paging), self.label, new_class, self.snapping, self.view.legend),
        )
        self.page = min(self._file.recall("page", 0), len(self._pages) - 1)
        self._open_page()

    @property
    def features(self) -> gpd.GeoDataFrame:
        """Everything drawn, with its `label`, its `sheet`, and what it was `drawn_as`."""
        return self._saved(FEATURES)

    @property
    def labeled_area(self) -> gpd.GeoDataFrame | None:
        """The polygons in which everything is labeled, or None if there are none."""
        area = self._saved(AREA)
        return area if len(area) else None

    @property
    def examples(self) -> list[tuple]:
        """``(sheet, features, labeled_area)`` for each page that has been worked on, as `train` takes them."""
        features, areas = (self._file.read(layer) for layer in _SCHEMA)
        examples = []
        for sheet in self._pages.named({*features["sheet"].dropna(), *areas["sheet"].dropna()}):
            worksheet = Worksheet(self._file, Frame.of(sheet))
            # A neighboring window's area touches this one's.
            covered = worksheet[AREA].intersection(worksheet.frame.outline).area.sum() >= 1
            if covered or len(worksheet[FEATURES]):
                examples.append((sheet, worksheet.saved(FEATURES), worksheet.saved(AREA) if covered else None))
        return examples

    def turn(self, pages: int) -> None:
        """Go forward or back by some pages."""
        self.page = int(np.clip(self.page + pages, 0, len(self._pages) - 1))
        self._file.remember("page", self.page)
        self._open_page()

    def mark_complete(self) -> None:
        """Record that everything on this page is labeled, and go on to the next."""
        outline = self.worksheet.frame.outline
        if not self.worksheet[AREA].covers(outline.buffer(-0.5)).any():
            self.worksheet.commit("mark as labeled", [self.worksheet.adding(AREA, outline, {})])
        if self.page + 1 < len(self._pages):
            self.turn(1)
        else:
            self.refresh()
            self.say("That was the last page.")

    def refresh(self, look_at: Any = None) -> None:
        """Show the worksheet as it is now."""
        features, areas = self.worksheet[FEATURES], self.worksheet[AREA]
        if self._selected and self._selected[1] not in self.worksheet[self._selected[0]].index:
            self._selected = None
        features = features[~is_rejected(features)]
        names = class_names(features, "")
        classes = list(dict.fromkeys([*self.label.options, *names]))
        self._layers = {
            AREA: Layer("labeled area", areas.geometry.to_numpy(), [Style("", GOOD)], table=areas),
            FEATURES: Layer(
                "drawn",
                features.geometry.to_numpy(),
                class_styles(classes),
                pd.Index(classes).get_indexer(names),
                features,
            ),
        }
        selected = [self.worksheet[self._selected[0]].geometry[self._selected[1]]] if self._selected else []
        self.view.draw(list(self._layers.values()), selected, look_at)

    def pick(self, point: shapely.Point) -> None:
        """Select the shape under a click."""
        hits = [
            (distance, name, self._layers[name].table.index[row])  # type: ignore[union-attr]
            for name in (FEATURES, AREA)
            for row, distance in zip(*self._layers[name].under(point, self.view.reach), strict=True)
        ]
        self._selected = min(hits, key=lambda hit: hit[0])[1:] if hits else None
        self.refresh()

    def _saved(self, layer: str) -> gpd.GeoDataFrame:
        return self.worksheet.saved(layer) if len(self._pages) == 1 else self._file.read(layer)

    def _open_page(self) -> None:
        """Show the page. If it cannot be read the last one stays in view, and the next turn goes past it."""
        sheet = self._pages[self.page]
        self.worksheet, self.scan, self._selected = Worksheet(self._file, Frame.of(sheet)), sheet, None
        self.view.open(sheet)
        self._heading.value = f"Page {self.page + 1} of {len(self._pages)}"
        self.refresh(look_at=self.view.frame.box.bounds)
        self._take_up_tool()

    def _take_up_tool(self) -> None:
        shape = _TOOLS[self.tool.value][1]
        self.sketch.begin(shape, self._add)
        hint = HINTS[shape] if shape else "Click a shape to select it. Keys work while the pointer is over the map."
        self.say(f"{self.view.frame.name}: {hint}")

    def _add(self, shape: shapely.Geometry) -> None:
        shape = self.on_sheet(shape)
        if self.tool.value == "Labeled area":
            changes = [self.worksheet.adding(AREA, shape, {})]
        else:
            values = {"label": self.label.value, "drawn_as": self.sketch.shape}
            changes = adding_attached(self.worksheet, shape, values, self.view.reach)
        layer, fid, *_ = self.worksheet.commit("draw", changes)[0]
        self._selected = layer, fid  # type: ignore[assignment]
        self.refresh()
        self.say(f"Saved in {self.path.name}.")

    def _selection(self) -> tuple[str, int]:
        if self._selected is None:
            raise FeatureError("Nothing is selected. Choose Select, and click a shape.")
        return self._selected

    def _delete(self) -> None:
        layer, fid = self._selection()
        self.worksheet.commit("delete", self.worksheet.removing(layer, [fid]))
        self.refresh()

    def _relabel(self) -> None:
        layer, fid = self._selection()
        if layer == FEATURES:
            self.worksheet.commit("set class", self.worksheet.changing(layer, [fid], {"label": self.label.value}))
        self.refresh()

    def _reverse(self) -> None:
        layer, fid = self._selection()
        turned = self.worksheet[layer].geometry[fid].reverse()
        self.worksheet.commit("reverse", self.worksheet.changing(layer, [fid], {}, turned))
        self.refresh()

    def _choose_class(self, number: int) -> None:
        self.label.index = min(number, len(self.label.options) - 1)

    def _add_class(self, change: Any) -> None:
        if name := change.new.strip():
            self.label.options = list(dict.fromkeys([*self.label.options, name]))
            self.label.value, change.owner.value = name, ""
