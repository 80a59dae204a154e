"""The pixels of any part of a sheet, at any magnification."""

import base64
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
import xarray as xr

from mapkit.sheets.blocks import Bounds, read_overview
from mapkit.sheets.panels import crop

_OVERVIEW = (4096, 8192)  # the longest side kept in memory: a quarter of the sheet's, within these limits
_ENLARGED = 0.7  # an overview is shown up to 1 / this times its own size
_CRISP = 3  # from this magnification, pixels are drawn as squares
_ENCODING = {
    "jpeg": [cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
    "png": [cv2.IMWRITE_PNG_COMPRESSION, 1],
}


@dataclass(frozen=True)
class Canvas:
    """An RGB or RGBA `image` of the sheet's pixels within `bounds`."""

    image: np.ndarray
    bounds: Bounds

    @property
    def scale(self) -> np.ndarray:
        """The image's pixels to one of the sheet's, in x and y."""
        return self.image.shape[1::-1] / np.subtract(self.bounds[2:], self.bounds[:2])

    def to_image(self, points: np.ndarray) -> np.ndarray:
        """Take (N, 2) points from the sheet's pixels to the image's."""
        return (points - self.bounds[:2]) * self.scale


class Backdrop:
    """Reads close views from the sheet, and distant ones from an overview that it starts to make at once."""

    def __init__(self, sheet: xr.DataArray) -> None:
        self.sheet = sheet
        longest = int(np.clip(max(sheet.shape) / 4, *_OVERVIEW))
        worker = ThreadPoolExecutor(1)
        self._levels = worker.submit(lambda: [read_overview(sheet, longest)])
        worker.shutdown(wait=False)

    def read(self, bounds: tuple[float, ...], scale: float) -> Canvas | None:
        """Draw what the sheet has within `bounds`, with about `scale` image pixels to one of its own."""
        _, height, width = self.sheet.shape
        pixels, factor = self._level(1 / scale)
        step = factor if pixels is not None else max(math.floor(1 / scale), 1)
        left, top = (max(math.floor(edge / step), 0) * step for edge in bounds[:2])
        right, bottom = (
            math.ceil(min(edge, side) / step) * step for edge, side in zip(bounds[2:], (width, height), strict=True)
        )
        if right <= left or bottom <= top:
            return None
        if pixels is None:
            part = crop(self.sheet, (left, top, right, bottom))
            pixels, step = read_overview(part, math.ceil(max(part.shape[1:]) / step))
            right, bottom = left + pixels.shape[1] * step, top + pixels.shape[0] * step
        else:
            pixels = pixels[top // step : bottom // step, left // step : right // step]
        size = max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1)
        method = cv2.INTER_NEAREST_EXACT if scale >= _CRISP else cv2.INTER_AREA if scale * step < 1 else cv2.INTER_CUBIC
        return Canvas(cv2.resize(pixels, size, interpolation=method), (left, top, right, bottom))

    def _level(self, shrink: float) -> tuple[np.ndarray | None, int]:
        """Find the smallest copy in memory that is sharp enough, if there is one."""
        levels = self._levels.result()
        while 2 * levels[-1][1] <= shrink and min(levels[-1][0].shape[:2]) > 1:
            pixels, factor = levels[-1]
            even = cv2.copyMakeBorder(pixels, 0, len(pixels) % 2, 0, pixels.shape[1] % 2, cv2.BORDER_REPLICATE)
            levels.append((cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 2 * factor))
        sharp = [level for level in levels if level[1] <= max(shrink, 1)]
        return sharp[-1] if sharp else levels[0] if shrink >= _ENLARGED * levels[0][1] else (None, 1)


def encoded(image: np.ndarray) -> tuple[str, bytes]:
    """Compress a picture: as JPEG or, if it has transparency, as PNG. Returns the mime type too."""
    kind, order = ("jpeg", cv2.COLOR_RGB2BGR) if image.shape[2] == 3 else ("png", cv2.COLOR_RGBA2BGRA)
    return f"image/{kind}", cv2.imencode(f".{kind}", cv2.cvtColor(image, order), _ENCODING[kind])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    """Put a picture in a URL, which travels to the browser over the kernel's own channel."""
    mime, data = encoded(image)
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"
