"""Washes and stipples, such as mines, woods and lakes, learned from polygons."""

from mapkit.areas.model import AreaModel, train
from mapkit.areas.presets import PRESETS

__all__ = ["PRESETS", "AreaModel", "train"]
