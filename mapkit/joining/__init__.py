"""Join neighboring sheets' results into one layer."""

from mapkit.joining.mosaics import mosaic

__all__ = ["mosaic"]
