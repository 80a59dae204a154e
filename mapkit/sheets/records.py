"""A scan's catalog record, kept in a small file beside it."""

import json
from pathlib import Path
from typing import Any

from mapkit.errors import SheetError
from mapkit.files import replacing

FIELDS = ("title", "year", "imprint_year", "scale", "neatline", "url")


def write_record(path: Path, scan: str, record: dict[str, Any]) -> None:
    """Save what a catalog says of a scan. A `neatline` is WKT in the scan's pixels."""
    with replacing(_beside(path)) as draft:
        draft.write_text(json.dumps({"scan": scan} | record, indent=1, default=int), "utf-8")


def read_record(path: Path, scan: str) -> dict[str, Any]:
    """Read the record, if there is one and the scan has not been replaced since."""
    if not (file := _beside(path)).exists():
        return {}
    try:
        record = json.loads(file.read_text("utf-8-sig"))
        own = record["scan"].rpartition("@")[2] == scan.rpartition("@")[2]
    except (ValueError, KeyError, TypeError) as error:
        raise SheetError(f"{file} is not a catalog record ({error}). Delete it, or download the scan again.") from error
    return {name: record[name] for name in FIELDS if own and record.get(name) is not None}


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.mapkit.json")
