"""Place a scan on the ground by clicking the same spots on it and on a reference map."""

from typing import Any

import ipyleaflet
import ipywidgets
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine

from mapkit.colors import GOOD, PALETTE
from mapkit.errors import CoordinateError, FeatureError
from mapkit.files import PathLike
from mapkit.georeferencing.control_points import ControlPoints, read_control_points
from mapkit.georeferencing.fitting import Method, fit_points
from mapkit.georeferencing.placing import with_fit
from mapkit.review.label_file import LabelFile, default_path
from mapkit.review.worksheet import Worksheet
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import placed
from mapkit.sheets.panels import cut_panel
from mapkit.widgets import markup
from mapkit.widgets.base import Command, bar
from mapkit.widgets.editor import Editor
from mapkit.widgets.layers import Layer, Style
from mapkit.widgets.reference import reference_map
from mapkit.widgets.sketch import HINTS

POINTS, PANELS = "control_points", "panels"
MAIN = "main"
_SCHEMA = {
    POINTS: {"id": "string", "lon": "float", "lat": "float", "sheet": "string"},
    PANELS: dict.fromkeys(("id", "label", "sheet"), "string"),
}


class Georeferencer(Editor):
    """Collect control points for a scan and each of its insets. Every action is saved at once.

    Parameters
    ----------
    control_points
        Points to start from, as `mapkit.georeference` takes them. They are used if the file has none yet.
    reference
        A georeferenced sheet, or an ipyleaflet basemap. By default OpenStreetMap, which needs the internet.
    path
        The GeoPackage to save in and resume from. By default it is in ``mapkit-labels/``.
    """

    def __init__(
        self,
        sheet: xr.DataArray,
        control_points: ControlPoints | None = None,
        reference: Any = ipyleaflet.basemaps.OpenStreetMap.Mapnik,
        path: PathLike | None = None,
        method: Method = None,
        height: int = 480,
    ) -> None:
        super().__init__(height)
        scan = Frame.of(sheet).scan
        self.scan, self.method = placed(sheet, Affine.identity(), None), method
        self.view.open(self.scan)
        self.worksheet = Worksheet(LabelFile(path or default_path(scan, "control"), _SCHEMA, None), self.view.frame)
        self._selected: tuple[str, int] | None = None
        self.reference = reference_map(reference, height, self.guarded(self._on_ground))
        self.fields = {
            name: ipywidgets.Text(placeholder=name, layout={"width": "120px"}) for name in ("x", "y", "lon", "lat")
        }
        self._table = ipywidgets.HTML()
        add = self.buttons([Command("a", self._add_typed, "Add point")])
        others = self.buttons(
            [
                Command("p", self._ask_for_panel, "Cut a panel", "Outline an inset, which gets points of its own"),
                Command("delete", self._delete, "Delete", "Delete the selected point or panel"),
                Command("escape", self._stop),
            ]
        )
        self.lay_out(
            bar(*self.fields.values(), *add, *others, *self.history_buttons),
            ipywidgets.HBox([self.view.map, self.reference.map]),
            self._table,
        )
        if control_points is not None and self.worksheet[POINTS].empty:
            self.add_points(control_points)
        self.refresh(look_at=self.view.frame.box.bounds)
        self.reference.show_all()
        self._stop()

    @property
    def control_points(self) -> pd.DataFrame:
        """`x`, `y`, `lon`, `lat` and `panel`, with `residual_m` and `residual_px` where the panel has a fit."""
        self.worksheet.reload()
        return self._fitted()[0]

    @property
    def sheets(self) -> dict[str, xr.DataArray]:
        """Each panel that has points, georeferenced. What lies in no drawn panel is called ``main``."""
        points, outlines = self.control_points, self._outlines()
        if points.empty:
            raise CoordinateError("There are no control points yet. Click a spot on the scan, then on the reference.")
        return {
            name: self._placed(own, outlines[name] if len(outlines) > 1 else None)
            for name, own in points.groupby("panel")
        }

    @property
    def sheet(self) -> xr.DataArray:
        """The georeferenced sheet, where only one panel has points."""
        if len(sheets := self.sheets) > 1:
            raise CoordinateError(f"There are several panels: {', '.join(sheets)}. Take them from .sheets.")
        return next(iter(sheets.values()))

    def add_points(self, control_points: ControlPoints) -> None:
        """Add points from a table or a file."""
        changes = []
        for row, (x, y, lon, lat) in read_control_points(control_points).iterrows():
            if not (spot := self.view.frame.from_scan(shapely.Point(x, y))).intersects(self.view.frame.outline):
                raise CoordinateError(f"Row {row}: x {x:g}, y {y:g} lies off {self.view.frame.name}.")
            changes.append(self.worksheet.adding(POINTS, spot, {"lon": lon, "lat": lat}))
        self.worksheet.commit("add points", changes)
        self.refresh()

    def add_panel(self, outline: shapely.Geometry, name: str | None = None) -> None:
        """Add a panel, given in the scan's pixels."""
        taken = {MAIN, *self.worksheet[PANELS]["label"]}
        name = name or next(f"panel {number}" for number in range(1, len(taken) + 1) if f"panel {number}" not in taken)
        if name in taken:
            raise FeatureError(f"There is a panel {name!r} already. Choose another name.")
        shape = self.on_sheet(shapely.make_valid(self.view.frame.from_scan(outline)))
        self.worksheet.commit("cut a panel", [self.worksheet.adding(PANELS, shape, {"label": name})])
        self._stop()
        self.refresh()

    def pick(self, point: shapely.Point) -> None:
        """Select the point or the panel's edge under a click, or else begin a point there."""
        self._selected = None
        for name, layer in self._layers.items():
            rows, distances = layer.under(point, self.view.reach)
            if len(rows) and distances.min() <= self.view.reach:
                self._selected = name, self.worksheet[name].index[rows[distances.argmin()]]
        spot = self.view.frame.to_scan(point)
        self._fill({"x": "", "y": ""} if self._selected else {"x": f"{spot.x:.1f}", "y": f"{spot.y:.1f}"})
        self.say(
            "Delete removes it." if self._selected else "Now click the same spot on the right, or type its lon and lat."
        )
        self.refresh(pending=None if self._selected else point)

    def refresh(self, look_at: Any = None, pending: shapely.Point | None = None) -> None:
        """Show the worksheet as it is now."""
        (points, verdicts), panels = self._fitted(), self.worksheet[PANELS]
        spots, numbers = self.worksheet[POINTS].geometry.to_numpy(), [str(fid) for fid in points.index]
        self._layers = {
            PANELS: Layer(
                "panels", panels.geometry.to_numpy(), [Style("", GOOD)], texts=list(map(str, panels["label"]))
            ),
            POINTS: Layer("control points", spots, [Style("", PALETTE[0])], texts=numbers),
        }
        if self._selected and self._selected[1] not in self.worksheet[self._selected[0]].index:
            self._selected = None
        marked = self.worksheet[self._selected[0]].geometry[self._selected[1]] if self._selected else pending
        self.view.draw(list(self._layers.values()), [marked], look_at)
        self.reference.mark(points)
        shown = points.round({"x": 1, "y": 1, "lon": 7, "lat": 7, "residual_m": 2, "residual_px": 1}).reset_index()
        self._table.value = "<br>".join(markup.message(*verdict) for verdict in verdicts) + markup.table(shown)

    def _outlines(self) -> dict[str, shapely.Geometry]:
        """Give each panel its own ground: an inset is cut out of any larger panel."""
        panels, outlines, rest = self.worksheet[PANELS], {}, self.view.frame.outline
        for fid in panels.area.sort_values().index:
            outlines[panels["label"][fid]] = rest.intersection(panels.geometry[fid])
            rest = rest.difference(panels.geometry[fid])
        return outlines | {MAIN: rest}

    def _fitted(self) -> tuple[pd.DataFrame, list[tuple[str, bool]]]:
        """List the points with their residuals, and say of each panel how well it fits or why it does not."""
        rows, outlines = self.worksheet[POINTS], self._outlines()
        spots = rows.geometry.to_numpy()
        points = pd.DataFrame(
            shapely.get_coordinates(self.view.frame.to_scan(spots)), rows.index.rename("point"), ["x", "y"]
        )
        points[["lon", "lat"]] = rows[["lon", "lat"]].to_numpy(float)
        points["panel"] = [
            next((name for name, area in outlines.items() if area.intersects(spot)), MAIN) for spot in spots
        ]
        points["residual_m"] = points["residual_px"] = np.nan
        verdicts = []
        for name, own in points.groupby("panel"):
            try:
                fit = fit_points(own, self.method)
            except CoordinateError as error:
                verdicts.append((f"{name}: {error}", len(own) > 1))
                continue
            points.loc[own.index, ["residual_m", "residual_px"]] = fit.residuals
            verdicts.append((f"{name}: {fit.meters_per_pixel:.3g} m a pixel; RMS error {fit.rmse:.2f} m.", False))
        return points, verdicts

    def _placed(self, points: pd.DataFrame, outline: shapely.Geometry | None) -> xr.DataArray:
        try:
            return with_fit(self.scan if outline is None else cut_panel(self.scan, outline), points, self.method)
        except CoordinateError as error:
            raise CoordinateError(f"{points['panel'].iloc[0]}: {error}") from error

    def _fill(self, texts: dict[str, str]) -> None:
        for name, text in texts.items():
            self.fields[name].value = text

    def _on_ground(self, lon: float, lat: float) -> None:
        self._fill({"lon": f"{lon:.8f}", "lat": f"{lat:.8f}"})
        if self.fields["x"].value:
            self._add_typed()

    def _add_typed(self) -> None:
        self.add_points(pd.DataFrame([{name: field.value for name, field in self.fields.items()}]))
        self._stop()

    def _ask_for_panel(self) -> None:
        self.sketch.begin("polygon", lambda outline: self.add_panel(self.view.frame.to_scan(outline)))
        self.say(f"Outline the panel. {HINTS['polygon']} Esc cancels.")

    def _delete(self) -> None:
        if self._selected is None:
            raise FeatureError("Nothing is selected. Click a point, or a panel's edge.")
        self.worksheet.commit("delete", self.worksheet.removing(self._selected[0], [self._selected[1]]))
        self.refresh()

    def _stop(self) -> None:
        self.sketch.begin(None)
        self._fill(dict.fromkeys(self.fields, ""))
        self.say(f"Click a spot on the scan, then the same spot on the right. Saving in {self.path}.")
