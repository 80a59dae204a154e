"""The errors that bad input raises. Each message names the file, the cause and the fix."""


class MapkitError(Exception):
    """Base class of every error that mapkit raises on purpose."""


class SheetError(MapkitError):
    """A scan cannot be read, or an array is not a usable sheet."""


class FeatureError(MapkitError):
    """Vectors cannot be read, or are not the kind that the call needs."""


class TableError(MapkitError):
    """A table, such as one of control points, cannot be read."""


class CoordinateError(MapkitError):
    """Two inputs cannot be brought into the same coordinates."""


class ModelError(MapkitError):
    """A file is not a model that this version can open."""


class SourceError(MapkitError):
    """An archive or a service does not give what was asked of it."""


class RefusalError(SourceError):
    """A site has blocked these requests."""


class WriteError(MapkitError):
    """A file cannot be written. Whatever was at its path is unchanged."""


class ConflictError(WriteError):
    """An edit was not made, because another widget or program changed the same feature first."""


class ArgumentError(MapkitError, ValueError):
    """An argument has the wrong value, shape, type or device."""
