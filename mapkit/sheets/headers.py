"""What an image file says of itself: its size, its place, its resolution and which way is up."""

import logging
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import rasterio
import tifffile
from affine import Affine
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from mapkit.errors import SheetError
from mapkit.sheets.decoding import opened

MAX_PIXELS = 10_000_000_000
CHUNK = 1024
_SCREEN_DPI = 96

# tifffile is asked only for the orientation. GDAL reads nodata, and takes values that tifffile warns of.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


@dataclass(frozen=True)
class Header:
    """Of the pixels as they are stored. `orientation` is EXIF's. A `tiled` file can be read in any order."""

    height: int
    width: int
    dpi: float | None
    transform: Affine = Affine.identity()  # noqa: RUF009 (immutable)
    crs: Any = None
    orientation: int = 1
    tiled: bool = False


def read_header(path: Path) -> Header:
    """Check an image file, without decoding it."""
    with opened(path, "is not an image that can be read") as file:
        _check_size_and_type(file, path)
        points, points_crs = file.gcps
        transform = rasterio.transform.from_gcps(points) if points else file.transform
        if points and (transform.is_degenerate or transform.is_identity):
            raise SheetError(f"The control points in {path} are too few, or lie in a line. Georeference it again.")
        if transform.is_identity:
            _check_no_world_file_was_ignored(file, path)
        dpi, orientation = _read_tags(file, path)
        tiled = file.driver == "GTiff" and max(file.block_shapes[0]) <= CHUNK
        stated = float(round(dpi)) if dpi >= _SCREEN_DPI + 1 else None
        upright = orientation if orientation in range(1, 9) else 1
        return Header(file.height, file.width, stated, transform, points_crs if points else file.crs, upright, tiled)


def _check_size_and_type(file: rasterio.DatasetReader, path: Path) -> None:
    if file.width * file.height > MAX_PIXELS:
        raise SheetError(
            f"{path} has {file.width} x {file.height} pixels, past the limit of {MAX_PIXELS:,}. Cut it into parts."
        )
    if not file.count or file.dtypes[0] not in ("uint8", "uint16"):
        holds = f"{file.dtypes[0]} values" if file.count else "no bands"
        raise SheetError(f"{path} holds {holds}, not a picture. Save the scan with 8 or 16 bits a band.")


def _check_no_world_file_was_ignored(file: rasterio.DatasetReader, path: Path) -> None:
    """GDAL passes over a world file that it cannot parse, which would leave the sheet in pixels unnoticed."""
    used = {Path(name).name.lower() for name in file.files}
    for suffix in (".wld", f"{path.suffix}w", f"{path.suffix[:2]}{path.suffix[-1:]}w") if path.suffix else ():
        for world in (path.with_suffix(suffix.lower()), path.with_suffix(suffix.upper())):
            if world.exists() and world.name.lower() not in used:
                raise SheetError(f"{world} is not a world file, which has six numbers, one a line. Fix or remove it.")


def _read_tags(file: rasterio.DatasetReader, path: Path) -> tuple[float, int]:
    """Read the resolution and the orientation, which GDAL reports for few formats or none."""
    try:
        if file.driver == "GTiff":
            tags = file.tags()
            per_inch = {"2": 1.0, "3": 2.54}.get(tags.get("TIFFTAG_RESOLUTIONUNIT", "2")[0], 0.0)
            with tifffile.TiffFile(path) as tiff:
                orientation = tiff.pages.first.tags.valueof("Orientation", 1)
            return float(tags.get("TIFFTAG_XRESOLUTION", 0)) * per_inch, orientation
        if file.driver not in ("JPEG", "PNG"):
            return 0, 1
        # The plugin classes read the header alone, and set no limit on the size.
        with (JpegImagePlugin.JpegImageFile if file.driver == "JPEG" else PngImagePlugin.PngImageFile)(path) as image:
            (exif := Image.Exif()).load(image.info.get("exif", b""))
            return float(image.info.get("dpi", (0,))[0]), exif.get(ExifTags.Base.Orientation, 1)
    except (OSError, SyntaxError, ValueError, struct.error) as error:
        raise SheetError(f"{path} is cut off or damaged ({error}). Use a whole file.") from error
