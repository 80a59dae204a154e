"""The legend beside a map: a switch for each layer, and opacity."""

from collections.abc import Callable, Sequence

import cv2
import ipywidgets
import numpy as np

from mapkit.widgets import markup
from mapkit.widgets.backdrop import Canvas
from mapkit.widgets.layers import Layer, write


class Legend(ipywidgets.VBox):
    """Lists `layers`, and calls `changed` when the user switches or fades any."""

    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__()
        self.layers: Sequence[Layer] = ()
        self._changed = changed
        self._rows: list[ipywidgets.HBox] = []
        self.sheet_opacity, self.feature_opacity = (
            ipywidgets.FloatSlider(1, min=0, max=1, step=0.05, description=name, readout=False)
            for name in ("Sheet", "Features")
        )
        for slider in (self.sheet_opacity, self.feature_opacity):
            slider.observe(lambda _: changed(), "value")
        self.children = [self.sheet_opacity, self.feature_opacity]

    @property
    def shown(self) -> list[Layer]:
        """The layers that are switched on."""
        return [layer for layer, row in zip(self.layers, self._rows, strict=False) if row.children[0].value]

    def list_layers(self, layers: Sequence[Layer]) -> None:
        """Show other layers. Each switch stays as it was."""
        self.layers = layers
        while len(self._rows) < len(layers):
            switch = ipywidgets.Checkbox(True, indent=False, layout={"flex": "0 0 22px", "height": "20px"})
            switch.observe(lambda _: self._changed(), "value")
            self._rows.append(ipywidgets.HBox([switch, ipywidgets.HTML()]))
        for layer, row in zip(layers, self._rows, strict=False):
            row.children[1].value = markup.legend(layer.name, _entries(layer))
        self.children = [*self._rows[: len(layers)], self.sheet_opacity, self.feature_opacity]

    def painted(self, bare: Canvas) -> Canvas:
        """Copy a picture of the sheet, and draw on it what the legend says."""
        strength, opacity = self.sheet_opacity.value, self.feature_opacity.value
        faded = cv2.convertScaleAbs(bare.image, alpha=strength, beta=255 * (1 - strength))
        canvas = Canvas(faded.copy(), bare.bounds)
        for layer in self.shown:
            layer.paint(canvas)
        cv2.addWeighted(canvas.image, opacity, faded, 1 - opacity, 0, dst=canvas.image)
        return canvas

    def written_on(self, image: np.ndarray) -> np.ndarray:
        """Copy a picture, and letter the legend in its corner."""
        image = image.copy()
        entries = [(layer.name, *entry) for layer in self.shown for entry in _entries(layer)]
        for line, (layer, name, color) in enumerate(entries, 1):
            write(image, f"{layer}: {name}" if name else layer, (8, 20 * line), color)
        return image


def _entries(layer: Layer) -> list[tuple[str, str]]:
    used = np.bincount(np.broadcast_to(layer.groups, len(layer.shapes)), minlength=len(layer.styles))
    return [(style.name, style.color) for style, count in zip(layer.styles, used, strict=True) if count]
