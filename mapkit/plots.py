"""Still pictures of sheets with features drawn over them."""

import io
import math
from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import xarray as xr
from IPython.display import Image, display
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mapkit.colors import PALETTE
from mapkit.errors import FeatureError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import check_features, is_off_map, is_usable, line_parts, outlines
from mapkit.files import PathLike, replacing
from mapkit.sheets.blocks import read_overview
from mapkit.sheets.cutouts import cut_outs
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import open_sheet

Layers = Mapping[str, gpd.GeoDataFrame]

_PANEL_INCHES, _DOTS_PER_INCH = 8, 110
_LONGEST = 1800  # pixels of scan to a panel
_CONTACTS_ACROSS = 10
_FADE = 0.7  # of the print's contrast, so that features stand out


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook, with no need for pyplot."""

    def save(self, path: PathLike) -> None:
        """Write the picture, atomically, in the format that the name ends with."""
        with replacing(path) as draft:
            self.savefig(draft)

    def _ipython_display_(self) -> None:
        # With a `_repr_jpeg_`, pyplot's formatter would add a large PNG beside it.
        self.savefig(buffer := io.BytesIO(), format="jpeg", pil_kwargs={"quality": 88})
        display(Image(buffer.getvalue(), format="jpeg"))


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


def contact_sheet(boxes: gpd.GeoDataFrame, most: int = 60) -> Picture:
    """Show the first hits of a table from `extract_folder`, each in its surroundings, with its label and file."""
    check_features(boxes, "table of boxes")
    if "path_img_file" not in boxes:
        raise FeatureError("A contact sheet needs the path_img_file column that extract_folder gives.")
    hits = boxes[is_usable(boxes)].head(most)
    rows = max(math.ceil(len(hits) / _CONTACTS_ACROSS), 1)
    picture = Picture(figsize=(1.4 * _CONTACTS_ACROSS, 1.7 * rows), dpi=_DOTS_PER_INCH)
    grid = picture.subplots(
        rows,
        _CONTACTS_ACROSS,
        gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1 - 0.2 / rows, "wspace": 0.05, "hspace": 0.3},
    ).ravel()
    for axes in grid:
        axes.set_axis_off()
    for axes, (_, hit) in zip(grid, hits.iterrows(), strict=False):
        sheet, bounds = open_sheet(hit["path_img_file"], georeferenced=False), np.array(hit.geometry.bounds)
        width, height = (bounds[2:] - bounds[:2]) / (bounds[2:] - bounds[:2]).max()
        axes.imshow(cut_outs(sheet, bounds[None], 2, 150)[0], extent=(-1, 1, 1, -1))
        axes.add_patch(Rectangle((-width / 2, -height / 2), width, height, fill=False, color=PALETTE[0]))
        sure = f" {hit['confidence']:.2f}" if "confidence" in hit else ""
        axes.set_title(f"{hit['label']}{sure}\n{str(sheet.name)[-22:]}", fontsize=7, pad=2, parse_math=False)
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
