"""Boxes on many pictures, as the paper's CSV and as COCO JSON."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from PIL import Image

from mapkit.errors import FeatureError, SheetError, TableError, WriteError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import check_features, class_names, is_rejected
from mapkit.files import PathLike, replacing
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import list_scans, open_sheet
from mapkit.sheets.scan import Scan
from mapkit.tables import Table, read_table, read_text, write_table

PATH, ERROR = "path_img_file", "error"
_BOX = ["box_x", "box_y", "width", "height"]
_OVERHANG = 2  # pixels by which a box may pass its picture's edge, as rounding makes it


def read_boxes(path: PathLike, folder: PathLike | None = None) -> gpd.GeoDataFrame:
    """Read a CSV file of ``path_img_file, box_x, box_y, width, height, label``, or COCO JSON.

    Pictures are looked for in `folder`, by default the file's own. One that is listed with no box
    gets a row with no geometry.
    """
    root = Path(path).expanduser().parent if folder is None else Path(folder).expanduser()
    table = (
        _read_coco(path)
        if Path(path).suffix.lower() == ".json"
        else read_table(path, dict.fromkeys([PATH, *_BOX, "label"], ()), {"confidence": ("score",), ERROR: ()})
    )
    cells = table.cells[table.cells[ERROR] == ""] if ERROR in table.cells else table.cells
    boxed = table.only(cells.index[(cells[[*_BOX, "label"]] != "").any(axis=1)])
    corners = np.column_stack([boxed.numbers(column) for column in _BOX])
    corners[:, 2:] += corners[:, :2]

    scans: dict[str, Scan] = {}
    for row, name in cells[PATH].drop_duplicates().items():
        try:
            scans[name] = Scan(root / name.replace("\\", "/"))
        except SheetError as error:
            raise table.error(row, f"{error} Pictures are looked for in {root}; folder= changes that.") from error
    for (row, name, label), box in zip(boxed.cells[[PATH, "label"]].itertuples(), corners, strict=True):
        _, height, width = scans[name].shape
        if not label or (box[2:] <= box[:2]).any():
            raise table.error(row, "the box has no size." if label else "the box has no label.")
        if box[:2].min() < -_OVERHANG or (box[2:] > np.add((width, height), _OVERHANG)).any():
            raise table.error(row, f"the box lies outside {name}, which is {width} x {height} pixels.")

    columns = {
        PATH: cells[PATH].map({name: str(scan.path) for name, scan in scans.items()}),
        "label": boxed.cells["label"],
    }
    if "confidence" in cells:
        columns["confidence"] = pd.Series(boxed.numbers("confidence", unambiguous=False), boxed.cells.index)
    columns["sheet"] = cells[PATH].map({name: scan.identity for name, scan in scans.items()})
    geometry = gpd.GeoSeries(shapely.box(*corners.T), boxed.cells.index).reindex(cells.index)
    return gpd.GeoDataFrame(pd.DataFrame(columns, cells.index), geometry=geometry).reset_index(drop=True)


def examples(boxes: gpd.GeoDataFrame | PathLike, negatives: PathLike | Iterable[PathLike] = ()) -> list[tuple]:
    """Open the pictures of a table of boxes, or of its file, as `train` takes them.

    `negatives` is a folder or a list of pictures. Those that the table does not name show none of its regions.
    """
    table = read_boxes(boxes) if isinstance(boxes, str | os.PathLike) else _with_paths(boxes)
    table = table[table[ERROR].isna()] if ERROR in table else table
    listed = {Path(path).resolve(): rows[rows.geometry.notna()] for path, rows in table.groupby(PATH, sort=False)}
    others = list_scans(negatives) if isinstance(negatives, str | os.PathLike) else negatives
    listed |= {Path(path).resolve(): table[:0] for path in others if Path(path).resolve() not in listed}
    return [(open_sheet(path, georeferenced=False), rows) for path, rows in listed.items()]


def write_boxes(boxes: gpd.GeoDataFrame, path: PathLike) -> None:
    """Write a table of boxes to ``.csv`` or to COCO ``.json``, atomically. Paths are written relative to the file."""
    target, rows = Path(path).expanduser(), _with_paths(boxes)
    rows = rows[~is_rejected(rows)]
    corners = rows.bounds.to_numpy()
    table = pd.DataFrame(np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(2), columns=_BOX)
    table.insert(0, PATH, [Path(os.path.relpath(name, target.parent)).as_posix() for name in rows[PATH]])
    table["label"] = np.where(rows.geometry.notna(), class_names(rows, "region"), "")
    for name in ("confidence", ERROR):
        if name in rows and rows[name].notna().any():
            table[name] = rows[name].to_numpy()
    if target.suffix.lower() == ".csv":
        write_table(table.round({"confidence": 4}), target)
    elif target.suffix.lower() == ".json":
        text = json.dumps(_as_coco(table[table[ERROR].isna()] if ERROR in table else table, target.parent))
        with replacing(target) as draft:
            draft.write_text(text, "utf-8")
    else:
        raise WriteError(f"Cannot tell a format from the name {path}. End it with .csv or .json.")


def write_examples(pairs: Iterable[tuple], folder: PathLike) -> Path:
    """Save examples, such as rendered ones, as PNG files with a ``boxes.csv``. Returns the path of that."""
    tables = []
    for sheet, boxes, *_ in pairs:
        frame = Frame.of(sheet)
        with replacing(path := Path(folder, f"{Path(frame.name).stem}-{frame.fingerprint}.png")) as draft:
            Image.fromarray(sheet.values.transpose(1, 2, 0)).save(draft)
        shapes = project_to_pixels(boxes.geometry, frame, "The boxes") if len(boxes) else [None]
        tables.append(
            gpd.GeoDataFrame(boxes.reset_index(drop=True).reindex(range(len(shapes))), geometry=shapes).assign(
                **{PATH: str(path)}
            )
        )
    write_boxes(pd.concat(tables), Path(folder, "boxes.csv"))
    return Path(folder, "boxes.csv")


def _with_paths(boxes: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    name = check_features(boxes, "table of boxes")
    if PATH not in boxes or boxes.crs:
        raise FeatureError(f"{name} needs a {PATH} column, and boxes in pixels. Use extract_folder or read_boxes.")
    return boxes


def _read_coco(path: PathLike) -> Table:
    """Spell COCO as the CSV's cells, numbered by annotation."""
    try:
        coco = json.loads(read_text(path))
        files, names = (
            {one["id"]: one[key] or "" for one in coco[part]}
            for part, key in (("images", "file_name"), ("categories", "name"))
        )
        rows = []
        for number, one in enumerate(coco["annotations"], 1):
            if one["image_id"] not in files or one["category_id"] not in names:
                raise TableError(f"{path}, annotation {number}: its image_id or category_id is not listed.")
            rows.append((files[one["image_id"]], *one["bbox"], names[one["category_id"]], one.get("score", 1)))
        bare = files.keys() - {one["image_id"] for one in coco["annotations"]}
        rows += [(name, *[""] * 6) for number, name in files.items() if number in bare]
        cells = (
            pd.DataFrame(rows, range(1, len(rows) + 1), [PATH, *_BOX, "label", "confidence"], object)
            .map(str)
            .astype("string")
        )
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise TableError(f"{path} is not COCO JSON with images, categories and annotations ({cause}).") from error
    scored = any("score" in one for one in coco["annotations"])
    return Table(str(path), cells if scored else cells.drop(columns="confidence"), "", "", unit="annotation")


def _as_coco(table: pd.DataFrame, root: Path) -> dict[str, Any]:
    boxed = table[table["label"] != ""]
    files, names = (
        {name: number for number, name in enumerate(column.unique(), 1)} for column in (table[PATH], boxed["label"])
    )
    sizes = {name: Scan(Path(os.path.normpath(root / name))).shape for name in files}
    return {
        "images": [
            {"id": number, "file_name": name, "width": sizes[name][2], "height": sizes[name][1]}
            for name, number in files.items()
        ],
        "categories": [{"id": number, "name": name} for name, number in names.items()],
        "annotations": [
            {"id": number, "image_id": files[row[PATH]], "category_id": names[row["label"]], "iscrowd": 0}
            | {"bbox": [row[column] for column in _BOX], "area": row["width"] * row["height"]}
            | ({"score": row["confidence"]} if "confidence" in row else {})
            for number, row in enumerate(boxed.to_dict("records"), 1)
        ],
    }
