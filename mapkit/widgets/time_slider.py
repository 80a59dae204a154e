"""Step through the editions of a timeline."""

from typing import Any

import geopandas as gpd
import ipywidgets
import numpy as np
import xarray as xr

from mapkit.colors import BAD, GOOD, MUTED, PALETTE
from mapkit.errors import FeatureError
from mapkit.features.selection import check_features
from mapkit.widgets.layers import Layer, Style
from mapkit.widgets.viewer import Viewer

_STYLES = [Style("new", GOOD, 3), Style("gone", BAD, 3), Style("present", PALETTE[1]), Style("unmapped", MUTED, 1)]


class TimeSlider(Viewer):
    """Shows what `mapkit.timeline` says of each year, over a sheet if one is given. A click gives a feature's dates."""

    def __init__(self, history: gpd.GeoDataFrame, sheet: xr.DataArray | None = None, height: int = 560) -> None:
        name = check_features(history, "timeline")
        years = [int(column[3:]) for column in map(str, history) if column.startswith("in_") and column[3:].isdigit()]
        if not years or "first_seen" not in history:
            raise FeatureError(f"{name} has no columns for years. Give what mapkit.timeline returns.")
        super().__init__((history,) if sheet is None else (sheet, history), {}, height)
        self._history, self._shapes = history, self.layers[0].shapes
        self.year = ipywidgets.SelectionSlider(options=years, description="Year", layout={"width": "70%"})
        self.year.observe(self._show_year, "value")
        self.children = [self.year, *self.children]
        self._show_year()

    def _show_year(self, _: Any = None) -> None:
        year, rows = self.year.value, self._history
        state = rows[f"in_{year}"].to_numpy(object)
        first, last, gone = (
            rows[name].to_numpy(float, na_value=np.nan) for name in ("first_seen", "last_seen", "first_gone")
        )
        new = (first == year) & rows["last_absent"].notna().to_numpy()
        unknown = (state == "unmapped") & (first < year) & ~(gone < year)
        groups = np.select([new, (gone == year) & (last < year), state == "present", unknown], range(len(_STYLES)), -1)
        table = rows.drop(columns=rows.geometry.name)[groups >= 0]
        self.layers = [Layer(str(year), self._shapes[groups >= 0], _STYLES, groups[groups >= 0], table)]
        self.view.draw(self.layers)
