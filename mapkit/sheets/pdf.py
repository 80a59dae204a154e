"""A page of a PDF file as pixels."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pypdfium2 as pdfium
import rasterio

from mapkit.errors import SheetError
from mapkit.sheets.headers import Header

MAX_PIXELS = 400_000_000  # a page is rendered whole
_POINTS = 72  # to an inch
_DRAWN_DPI = 300
_pdfium = threading.Lock()  # the library is not thread-safe


def read_header(path: Path, page: int | None, dpi: float | None) -> Header:
    """Measure a page at `dpi`; by default at the resolution of the scan on it or, if it is drawn, at 300."""
    with _opened(path, page) as sheet:
        scans = [
            (math.prod(image.get_px_size()), (right - left) * (top - bottom))
            for image in sheet.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE], max_depth=1)
            for left, bottom, right, top in [image.get_bounds()]
        ]
        large = [pixels / points for pixels, points in scans if points > math.prod(sheet.get_size()) / 4]
        dpi = dpi or (_POINTS * math.sqrt(max(large)) if large else _DRAWN_DPI)
        width, height = (max(round(side * dpi / _POINTS), 1) for side in sheet.get_size())
    if width * height > MAX_PIXELS:
        raise SheetError(
            f"{path} would have {width} x {height} pixels, past a PDF's limit of {MAX_PIXELS:,}. Give a lower dpi=."
        )
    return Header(height, width, round(dpi) if dpi > _POINTS + 25 else None)


def write_tiff(path: Path, page: int | None, size: tuple[int, int], target: Path) -> None:
    """Render a page at (width, height) pixels."""
    with _opened(path, page) as sheet, closing(pdfium.PdfBitmap.new_native(*size, pdfium.raw.FPDFBitmap_BGR)) as bitmap:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
        pdfium.raw.FPDF_RenderPageBitmap(bitmap, sheet, 0, 0, *size, 0, 0)
        with rasterio.open(target, "w", "GTiff", *size, 3, dtype="uint8", tiled=True, interleave="band") as file:
            for band in range(3):
                file.write(bitmap.to_numpy()[..., 2 - band], band + 1)


@contextmanager
def _opened(path: Path, page: int | None) -> Iterator[pdfium.PdfPage]:
    try:
        with _pdfium, closing(pdfium.PdfDocument(path)) as document:
            if (page is None and len(document) > 1) or not 1 <= (page or 1) <= len(document):
                raise SheetError(f"{path} has {len(document)} pages. Choose one with page=, counting from 1.")
            yield document[(page or 1) - 1]
    except pdfium.PdfiumError as error:
        raise SheetError(
            f"{path} is not a PDF that can be read ({error}). Use a whole file, with no password."
        ) from error
