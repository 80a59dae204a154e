"""Judge and correct labels or results, the doubtful ones first."""

from collections.abc import Callable
from functools import partial
from typing import Any

import geopandas as gpd
import ipywidgets
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.colors import BAD, GOOD, MUTED
from mapkit.errors import FeatureError
from mapkit.features.results import RESULT_COLUMNS
from mapkit.features.selection import class_names, is_accepted, is_off_map, is_rejected
from mapkit.files import PathLike
from mapkit.review.geopackage import GEOMETRY
from mapkit.review.label_file import Change, default_path
from mapkit.review.reviewing import ACCEPTED, REJECTED, Review
from mapkit.review.worksheet import FEATURES
from mapkit.widgets import markup
from mapkit.widgets.attribute_form import AttributeForm
from mapkit.widgets.base import Command, bar
from mapkit.widgets.editor import Editor
from mapkit.widgets.layers import Layer, Style, class_styles, layers_of
from mapkit.widgets.sketch import HINTS, Shape

_CONTEXT = 60  # pixels of sheet shown around a feature
_STATES = [Style("below the slider", BAD), Style("accepted", GOOD), Style("rejected or off the map", MUTED, 1)]


class LabelInspector(Editor):
    """Lead through features over their print, to accept, reject or correct each. Every action is saved at once.

    Parameters
    ----------
    features
        Labels from `align`, a model's results, or any layer. Without them, the file's are resumed.
    path
        The GeoPackage to save in; by default one for this scan in ``mapkit-labels/``. Its earlier
        decisions are kept, and what they cover of `features` is not asked about again.
    guide
        A layer to show for comparison.
    """

    def __init__(
        self,
        sheet: xr.DataArray,
        features: gpd.GeoDataFrame | None = None,
        path: PathLike | None = None,
        guide: gpd.GeoDataFrame | None = None,
        height: int = 560,
    ) -> None:
        super().__init__(height)
        self.view.open(sheet)
        frame = self.view.frame
        self._guide = [] if guide is None else layers_of(frame, (), {"guide": guide.geometry}, first_color=-1)
        self.review = Review(frame, features, path or default_path(frame.scan, "review"))
        self.worksheet, self.scan, self._joining = self.review.worksheet, sheet, False
        self.selected: int | None = None

        self.cutoff = ipywidgets.FloatSlider(0, min=0, max=1, step=0.01, description="Confidence")
        self.cutoff.observe(self.guarded(lambda _: self.refresh()), "value")
        self._progress, self._details, self._preview = (ipywidgets.HTML() for _ in range(3))
        fixed = {*RESULT_COLUMNS, "review", GEOMETRY} - {"label"}
        types = {name: kind for name, kind in self.worksheet.file.types(FEATURES).items() if name not in fixed}
        note = {} if "note" in map(str.lower, types) else {"note": "TEXT"}
        self.form = AttributeForm(types | note, self.guarded(self._set_attribute))
        buttons = self.buttons(
            [
                Command("a", self.accept, "Accept"),
                Command("r", self.reject, "Reject"),
                Command("s", self.skip, "Skip", "Come back to it last"),
                Command("e", self._reshape, "Reshape", "Draw the part that should be different"),
                Command("f", lambda: self._edited(self.review.reverse(self._selection())), "Reverse"),
                Command("x", self._split, "Split"),
                Command("j", self._join, "Join"),
                Command("d", self._draw, "Draw", "Draw a missing feature, of the selected one's class and kind"),
                Command("n", self.go_on),
                Command("escape", self._stop_editing),
            ]
        )
        bulk = [ipywidgets.Button(description=title) for title in ("Reject below", "Accept the rest")]
        bulk[0].on_click(self.guarded(lambda _: self.reject_below(self.cutoff.value)))
        bulk[1].on_click(self.guarded(lambda _: self.accept_from(self.cutoff.value)))
        side = self._progress, self._details, self.form, self.cutoff, self._preview, bar(*bulk), self.view.legend
        self.lay_out(bar(*buttons, *self.history_buttons, self.snapping), self.view.beside(*side))
        self.go_on()
        self.say(f"Keys work while the pointer is over the map; H hides the features. Saving in {self.path}.")

    @property
    def features(self) -> gpd.GeoDataFrame:
        """All the features with their `review`, as `train` takes them."""
        return self.worksheet.saved(FEATURES)

    def accept(self) -> None:
        """Accept the selected feature, and go on."""
        self.review.decide([self._selection()], ACCEPTED)
        self.go_on()

    def reject(self) -> None:
        """Reject the selected feature, and go on."""
        self.review.decide([self._selection()], REJECTED)
        self.go_on()

    def skip(self) -> None:
        """Leave the selected feature for last, and go on."""
        self.review.skip(self._selection())
        self.go_on()

    def reject_below(self, confidence: float) -> None:
        """Reject every undecided feature of lower confidence."""
        self.review.decide(self.review.below(confidence), REJECTED)
        self.go_on()

    def accept_from(self, confidence: float) -> None:
        """Accept every undecided feature of this confidence or more."""
        self.review.decide(self.review.queue().difference(self.review.below(confidence)), ACCEPTED)
        self.go_on()

    def go_on(self) -> None:
        """Go to the first feature in the queue."""
        queue = self.review.queue()
        self._stop_editing()
        self._go_to(queue[0] if len(queue) else None)

    def replayed(self, changes: list[Change]) -> None:
        """Go to what an undo or a redo has changed."""
        self._stop_editing()
        self._go_to(next((change.fid for change in changes if change.fid in self.review.rows.index), None), stay=True)

    def pick(self, point: shapely.Point) -> None:
        """Select the feature under a click, or join it to the selected one."""
        rows, distances = self._layer.under(point, self.view.reach)
        fids = self.review.rows.index[rows]
        # A correction lies on top of the rejected row that it left.
        order = fids[np.argsort(distances + self.view.reach * is_rejected(self.review.rows.loc[fids]))]
        if not self._joining:
            self.selected = order[0] if len(order) else None
            self.refresh()
        elif len(others := order[order != self.selected]):
            self._edited(self.review.join(self._selection(), others[0], 2 * self.view.reach))

    def refresh(self, look_at: Any = None) -> None:
        """Show the worksheet as it is now."""
        rows, below = self.review.rows, self.review.below(self.cutoff.value)
        accepted, rejected = is_accepted(rows), is_rejected(rows)
        groups, classes = pd.factorize(class_names(rows, "undecided"), sort=True)
        states = [rows.index.isin(below), accepted, rejected | is_off_map(rows)]
        groups = np.select(states, len(classes) + np.arange(len(states)), groups)
        self._layer = Layer("features", rows.geometry.to_numpy(), [*class_styles(classes), *_STATES], groups)
        self.selected = self.selected if self.selected in rows.index else None
        marked = [] if self.selected is None else _with_start(rows.geometry[self.selected])
        self.view.draw([*self._guide, self._layer], marked, look_at)

        left = len(rows) - accepted.sum() - rejected.sum()
        self._progress.value = markup.message(
            f"{left:,} to judge; {accepted.sum():,} accepted, {rejected.sum():,} rejected"
        )
        self._preview.value = markup.message(f"{len(below):,} undecided are below {self.cutoff.value:.2f}.")
        values = None if self.selected is None else self.worksheet.attributes(FEATURES, self.selected)
        self.form.fill(values)
        if values is None:
            self._details.value = ""
        else:
            facts = {
                name: values[name] for name in ("confidence", "length_m", "area_m2") if values.get(name) is not None
            }
            reason = self.review.doubts["reason"].get(self.selected)
            self._details.value = markup.attributes(
                values["review"] or "undecided", facts | ({"doubt": reason} if reason else {})
            )

    def _go_to(self, fid: int | None, stay: bool = False) -> None:
        self.selected = fid
        if fid is not None:
            left, top, right, bottom = self.review.rows.geometry[fid].bounds
            self.refresh(look_at=(left - _CONTEXT, top - _CONTEXT, right + _CONTEXT, bottom + _CONTEXT))
        else:
            self.refresh(look_at=None if stay else self.view.frame.box.bounds)

    def _selection(self) -> int:
        if self.selected is None:
            raise FeatureError("Nothing is selected. Click a feature, or press N for the next in the queue.")
        return self.selected

    def _stop_editing(self) -> None:
        self._joining = False
        self.sketch.begin(None)
        self.say("")

    def _edited(self, fid: int) -> None:
        self._stop_editing()
        self.selected = fid
        self.refresh()
        self.say("Saved. N goes on to the next in the queue.")

    def _ask_for(self, shape: Shape, purpose: str, edit: Callable[[Any], int]) -> None:
        self._stop_editing()
        self.sketch.begin(shape, lambda drawn: self._edited(edit(drawn)))
        self.say(f"{purpose} {HINTS[shape]} Esc cancels.")

    def _reshape(self) -> None:
        fid = self._selection()
        kind = _kind_of(self.review.rows.geometry[fid])
        fitted = self.on_sheet if kind != "polygon" else lambda stroke: stroke
        self._ask_for(
            "line" if kind == "polygon" else kind,
            "Draw it as it should be, or start and end on it to change one part.",
            lambda stroke: self.review.reshape(fid, fitted(stroke), self.view.reach),
        )

    def _split(self) -> None:
        fid = self._selection()
        self._ask_for(
            "line" if self.review.rows.geometry[fid].area else "point", "Where?", partial(self.review.split, fid)
        )

    def _join(self) -> None:
        self._selection()
        self._stop_editing()
        self._joining = True
        self.say("Click the feature to join it to. Esc cancels.")

    def _draw(self) -> None:
        rows = self.review.rows
        like = rows.loc[self.selected] if self.selected is not None else rows.iloc[0] if len(rows) else None
        kind: Shape = "line" if like is None else _kind_of(like["geometry"])
        label = None if like is None else like["label"]
        self._ask_for(
            kind,
            "Draw the missing feature.",
            lambda shape: self.review.draw(self.on_sheet(shape), label, self.view.reach),
        )

    def _set_attribute(self, name: str, text: str) -> None:
        self._edited(self.review.set_attributes(self._selection(), {name: self.form.parse(name, text)}))


def _kind_of(shape: shapely.Geometry) -> Shape:
    if shape.area:
        return "box" if shape.area > 0.999 * shape.envelope.area else "polygon"
    return "line" if shape.length else "point"


def _with_start(shape: shapely.Geometry) -> list[shapely.Geometry]:
    """A dot at a line's start shows its direction."""
    return [shape, shapely.get_point(shape, 0)] if isinstance(shape, shapely.LineString) else [shape]
