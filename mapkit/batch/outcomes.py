"""What a batch leaves: a folder for each sheet with its outcome, and one table of them all."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import geopandas as gpd
import pandas as pd

from mapkit.errors import ArgumentError
from mapkit.features.io import read_features, write_features
from mapkit.files import PathLike, replacing
from mapkit.tables import write_table

DONE, EMPTY, FAILED = "done", "empty", "failed"
NOTEBOOK, THUMBNAIL, TABLE = "notebook.ipynb", "thumbnail.jpg", "sheets.gpkg"
_OUTCOME = "outcome.json"


@dataclass(frozen=True)
class Outcome:
    """How one job went. `counts` are features by file, and `ground` is WKT in longitude and latitude."""

    name: str
    key: str
    sheet_path: str
    status: str
    year: int | None = None
    error: str | None = None
    seconds: float = 0
    counts: dict[str, int] = field(default_factory=dict)
    ground: str | None = None

    @property
    def folder(self) -> Path:
        """Where its files lie in the batch's folder. A failure never takes the place of an earlier result."""
        return Path("failed" if self.status == FAILED else "sheets", self.name)

    def write(self, folder: Path) -> None:
        """Save it among the job's files."""
        with replacing(folder / _OUTCOME) as draft:
            draft.write_text(json.dumps(asdict(self)), "utf-8")

    @classmethod
    def find(cls, output: Path, name: str, key: str) -> "Outcome | None":
        """Read the outcome of an earlier run of the same job, if that went well and its results are still there."""
        folder = output / "sheets" / name
        if not (folder / _OUTCOME).exists():
            return None
        earlier = cls(**json.loads((folder / _OUTCOME).read_text("utf-8")))
        return earlier if earlier.key == key and all((folder / file).exists() for file in earlier.counts) else None


def write_sheets(outcomes: list[Outcome], output: Path) -> gpd.GeoDataFrame:
    """Write the table of the sheets, as a GeoPackage and as CSV."""
    table = pd.DataFrame([asdict(one) | {"features": sum(one.counts.values())} for one in outcomes])
    columns = table[["name", "sheet_path", "year", "status", "features", "seconds", "error"]].astype(
        {"year": "Int64", "error": "string"}
    )
    sheets = gpd.GeoDataFrame(
        columns,
        geometry=gpd.GeoSeries.from_wkt(
            table["ground"].astype(object).where(table["ground"].notna(), None), crs="EPSG:4326"
        ),
    )
    write_features(sheets, output / TABLE)
    write_table(columns, output / "sheets.csv")
    return sheets


def results(output: PathLike, file: str | None = None) -> list[gpd.GeoDataFrame]:
    """Read the features of each sheet that the last run of a batch did not fail on, for `mapkit.mosaic`.

    `file` names one of the files that the notebook writes, if it writes several.
    """
    root = Path(output).expanduser()
    sheets, layers = read_features(root / TABLE), []
    for sheet in sheets[sheets["status"] != FAILED].itertuples():
        folder = root / "sheets" / sheet.name
        written = list(json.loads((folder / _OUTCOME).read_text("utf-8"))["counts"])
        if file is None and len(written) > 1:
            raise ArgumentError(f"The notebook wrote {', '.join(written)}. Choose one with file=.")
        if name := file or next(iter(written), None):
            features = read_features(folder / name)
            layers.append(features if pd.isna(sheet.year) else features.assign(year=int(sheet.year)))
    return layers
