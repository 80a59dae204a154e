"""Vectors as GeoDataFrames: files, coordinates, result columns and line networks."""
