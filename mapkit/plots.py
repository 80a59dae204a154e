"""Still pictures of sheets with features drawn over them."""

import io
from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mapkit.colors import PALETTE
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import check_features, is_off_map, line_parts, outlines
from mapkit.files import PathLike, replacing
from mapkit.sheets.blocks import read_overview
from mapkit.sheets.frame import Frame

Layers = Mapping[str, gpd.GeoDataFrame]

_PANEL_INCHES, _DOTS_PER_INCH = 8, 110
_LONGEST = 1800  # pixels of scan to a panel
_FADE = 0.7  # of the print's contrast, so that features stand out


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook, with no need for pyplot."""

    def save(self, path: PathLike) -> None:
        """Write the picture, atomically, in the format that the name ends with."""
        with replacing(path) as draft:
            self.savefig(draft)

    def _repr_jpeg_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="jpeg", pil_kwargs={"quality": 88})
        return buffer.getvalue()


def overlay(sheet: xr.DataArray, layers: Layers | None = None, title: str = "") -> Picture:
    """Draw a sheet, or a slice of one, under named layers. Rows with ``on_map=False`` are dotted."""
    return side_by_side({title: (sheet, layers or {})})


def side_by_side(panels: Mapping[str, tuple[xr.DataArray, Layers]]) -> Picture:
    """Draw several overlays in a row, each under its title."""
    tallest = max(Frame.of(sheet).height / sheet.shape[2] for sheet, _ in panels.values())
    size = _PANEL_INCHES * len(panels), _PANEL_INCHES * float(np.clip(tallest, 0.3, 1.5)) + 0.4
    picture = Picture(figsize=size, dpi=_DOTS_PER_INCH, layout="constrained")
    for axes, (title, (sheet, layers)) in zip(
        picture.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        _draw(axes, sheet, layers)
        axes.set_title(title, parse_math=False)
    return picture


def _draw(axes: Axes, sheet: xr.DataArray, layers: Layers) -> None:
    frame = Frame.of(sheet)
    overview, factor = read_overview(sheet, _LONGEST)
    if layers:
        overview = 255 - ((255 - overview) * np.float32(_FADE)).astype(np.uint8)
    axes.imshow(overview, extent=(0, overview.shape[1] * factor, overview.shape[0] * factor, 0))
    handles = []
    for number, (name, layer) in enumerate(layers.items()):
        shapes = project_to_pixels(layer.geometry, frame, check_features(layer, f"layer {name!r}"))
        lines, row = line_parts(outlines(shapes))
        style: dict[str, Any] = {"colors": PALETTE[number % len(PALETTE)], "linewidths": 1.5}
        absent = is_off_map(layer)[row]
        handles.append(axes.add_collection(LineCollection([line.coords for line in lines[~absent]], **style)))
        axes.add_collection(LineCollection([line.coords for line in lines[absent]], linestyles=":", **style))
    if layers:
        for text in axes.legend(handles, list(layers), loc="upper right", framealpha=0.9).get_texts():
            text.set_parse_math(False)
    axes.set(xlim=(0, frame.width), ylim=(frame.height, 0), xticks=[], yticks=[])
