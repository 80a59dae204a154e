"""holoviews charts. Each shows as a plain picture, which needs no scripts and survives in a saved notebook."""

import base64
import io
import time
from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import holoviews as hv
import holoviews.plotting.mpl
import numpy as np
import pandas as pd
from IPython.display import DisplayHandle

from mapkit.colors import BAD, GOOD, MUTED, PALETTE
from mapkit.errors import FeatureError
from mapkit.features.selection import check_features, is_accepted, is_rejected
from mapkit.files import PathLike, replacing
from mapkit.metrics.curves import offsets, precision_recall_curve
from mapkit.training.loop import Report

_SIZE: dict[str, Any] = {"aspect": 1.7, "fig_size": 150, "show_grid": True, "backend": "matplotlib"}
_REDRAW_SECONDS = 4


class Chart:
    """Holds a holoviews `element`. For an interactive chart, run ``hv.extension("bokeh")`` and show that."""

    def __init__(self, element: Any) -> None:
        self.element = element

    def save(self, path: PathLike) -> None:
        """Write the chart, atomically, in the format that the name ends with."""
        with replacing(path) as draft:
            self._write(draft)

    def _write(self, target: Any) -> None:
        hv.render(self.element, backend="matplotlib").savefig(target, dpi=100, bbox_inches="tight")

    def _repr_png_(self) -> bytes:
        self._write(buffer := io.BytesIO())
        return buffer.getvalue()


class LiveLoss:
    """A training callback that keeps a chart of the loss up to date: ``train(..., callback=LiveLoss())``."""

    def __init__(self) -> None:
        self.reports: list[Report] = []
        self._handle, self._drawn = DisplayHandle(), -np.inf

    @property
    def chart(self) -> Chart:
        """The loss so far, and the held-out score once there is one."""
        loss = [(report.step, report.loss) for report in self.reports]
        scores = [(report.step, report.score) for report in self.reports if report.score is not None]
        curves = {"loss": loss} | ({"held-out score": scores} if scores else {})
        return _chart([_curve(points, "step", "value", *named) for *named, points in _colored(curves)], ylim=(0, None))

    def __call__(self, report: Report) -> None:
        self.reports.append(report)
        if time.monotonic() > self._drawn + _REDRAW_SECONDS or report.progress >= 1:
            show = self._handle.display if len(self.reports) == 1 else self._handle.update
            show({"image/png": base64.b64encode(self.chart._repr_png_()).decode()}, raw=True)
            self._drawn = time.monotonic()


def precision_recall(
    found: gpd.GeoDataFrame | Mapping[str, gpd.GeoDataFrame],
    truth: gpd.GeoDataFrame,
    buffer: float = 7,
    iou: float = 0.5,
) -> Chart:
    """Chart precision against recall as the least confidence falls, for one result or several by name."""
    named = found if isinstance(found, Mapping) else {"": found}
    curves = {name: precision_recall_curve(layer, truth, buffer, iou) for name, layer in named.items()}
    lines = [_curve(table, "recall", "precision", *named) for *named, table in _colored(curves)]
    return _chart(lines, xlim=(0, 1.02), ylim=(0, 1.02))


def confidence(features: gpd.GeoDataFrame) -> Chart:
    """Chart how confidence is spread, apart for accepted, rejected and undecided features."""
    if "confidence" not in getattr(features, "columns", ()):
        raise FeatureError(f"{check_features(features, 'layer')} has no confidence column. Give labels or results.")
    accepted, rejected = is_accepted(features), is_rejected(features)
    groups = ("undecided", MUTED, ~accepted & ~rejected), ("accepted", GOOD, accepted), ("rejected", BAD, rejected)
    bins = np.linspace(0, 1, 21)
    return _chart(
        [
            _histogram(np.histogram(features["confidence"][own].dropna(), bins), "confidence", "features", name, color)
            for name, color, own in groups
            if own.any() or name == "undecided"
        ]
    )


def offset(labels: gpd.GeoDataFrame, guide: gpd.GeoDataFrame) -> Chart:
    """Chart how far aligned labels lie from their guide: in meters, or in coordinate units where there is no CRS."""
    distances = offsets(labels, guide)
    counts, edges = np.histogram(distances, 30, (0, np.quantile(distances, 0.995) + 1e-6))
    unit = "m" if labels.crs else "coordinate units"
    return _chart(
        [_histogram((counts / len(distances), edges), f"offset ({unit})", "share of the length", "", PALETTE[1])]
    )


def box_sizes(boxes: gpd.GeoDataFrame | Mapping[str, gpd.GeoDataFrame]) -> Chart:
    """Chart the widths and heights of boxes: by class, or of several layers by name."""
    named = boxes if isinstance(boxes, Mapping) else dict(list(boxes.groupby("label")))
    sizes = {
        name: np.diff(layer.bounds.dropna().to_numpy().reshape(-1, 2, 2), axis=1)[:, 0] for name, layer in named.items()
    }
    dots = [
        hv.Scatter(points, "width", "height", label=name).opts(color=color, s=14, alpha=0.7, backend="matplotlib")
        for name, color, points in _colored(sizes)
    ]
    return _chart(dots, xlim=(0, None), ylim=(0, None))


def intervals(scores: pd.DataFrame) -> Chart:
    """Chart the table that `accuracy.measure` returns."""
    rows = scores.iloc[::-1].assign(place=np.arange(len(scores)))
    ticks = [(row.place, _plain(f"{row.group}: {row.score}")) for row in rows.itertuples()]
    bars = hv.Segments(rows.assign(end=rows["place"]).dropna(), ["low", "place", "high", "end"])
    parts = [bars.opts(color=MUTED, backend="matplotlib"), _dots(rows, "value", "place")]
    return _chart(parts, yticks=ticks, xlabel="score", ylabel="", ylim=(-0.5, len(rows) - 0.5))


def spread(table: pd.DataFrame, x: str, y: str) -> Chart:
    """Chart one column against another that repeats: each value, and a line through their means."""
    means = table.groupby(x, as_index=False)[y].mean()
    return _chart([_curve(means, x, y, "", PALETTE[0]), _dots(table, x, y)], xticks=means[x].tolist(), padding=0.08)


def _colored(named: Mapping[str, Any]) -> list[tuple[str, str, Any]]:
    return [(_plain(name), PALETTE[number % len(PALETTE)], data) for number, (name, data) in enumerate(named.items())]


def _plain(name: Any) -> str:
    """matplotlib would typeset what lies between dollar signs."""
    return str(name).replace("$", r"\$")


def _curve(data: Any, x: str, y: str, name: str, color: str) -> hv.Curve:
    return hv.Curve(data, x, y, label=name).opts(color=color, backend="matplotlib")


def _dots(data: Any, x: str, y: str) -> hv.Scatter:
    return hv.Scatter(data, x, y).opts(color=PALETTE[1], s=30, backend="matplotlib")


def _histogram(counted: tuple[np.ndarray, np.ndarray], x: str, y: str, name: str, color: str) -> hv.Histogram:
    return hv.Histogram(counted[::-1], kdims=x, vdims=y, label=name).opts(
        facecolor=color, alpha=0.6, backend="matplotlib"
    )


def _chart(parts: list[Any], **options: Any) -> Chart:
    return Chart(hv.Overlay(parts).opts(**_SIZE, **options))
