"""Run one job on a worker. Its files appear all at once, or not at all."""

import base64
import io
import shutil
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import nbformat
import papermill
import pyogrio
import shapely
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from PIL import Image
from traitlets.config import Config

from mapkit.batch.jobs import OUTPUT, SHEET, Job
from mapkit.batch.outcomes import DONE, EMPTY, FAILED, NOTEBOOK, THUMBNAIL, Outcome
from mapkit.errors import MapkitError
from mapkit.features.coverage import coverage_of
from mapkit.features.io import SUFFIXES, read_features
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import open_sheet, read_small

WORK = ".work"
_THUMBNAIL_SIDE = 280


def execute(job: Job, output: Path, directory: Path, minutes: float | None) -> Outcome:
    """Run the notebook in `directory`, in a kernel of its own, and move what it wrote into place."""
    started, work = time.monotonic(), output / WORK / uuid.uuid4().hex
    work.mkdir(parents=True)
    try:
        outcome = Outcome(
            job.name, job.key, job.parameters.get(SHEET, ""), FAILED, job.year, _run(job, work, directory, minutes)
        )
        outcome = replace(_described(outcome, work), seconds=round(time.monotonic() - started, 1))
        _write_thumbnail(outcome, work)
        outcome.write(work)
        (target := output / outcome.folder).parent.mkdir(exist_ok=True)
        for stale in dict.fromkeys([target, output / FAILED / job.name]):
            if stale.exists():
                stale.rename(work.with_name(uuid.uuid4().hex))
        work.rename(target)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return outcome


def _run(job: Job, work: Path, directory: Path, minutes: float | None) -> str | None:
    """Give the cause of a failure, or None."""
    if SHEET not in job.parameters:
        return f"Its row has no {SHEET}."
    try:
        with tempfile.TemporaryDirectory() as private:
            # Other users of a shared machine could listen to a kernel on TCP. Windows has nothing else.
            channel = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{private}/kernel"}
            papermill.execute_notebook(
                job.notebook,
                work / NOTEBOOK,
                job.parameters | {OUTPUT: str(work)},
                kernel_name="python3",
                extra_arguments=["--log-level=CRITICAL"],  # or it reports the interrupt that precedes its shutdown
                progress_bar=False,
                request_save_on_cell_execute=False,
                execution_timeout=minutes and max(round(60 * minutes), 1),
                resources={"metadata": {"path": str(directory)}},
                config=Config({"KernelManager": channel}),
            )
    except papermill.PapermillExecutionError as error:
        return f"{error.ename}: {error.evalue}"
    except CellTimeoutError:
        return f"A cell ran for over {minutes:g} minutes."
    except DeadKernelError:
        return "The kernel died, perhaps for lack of memory."
    return None


def _described(outcome: Outcome, work: Path) -> Outcome:
    """Count what was written, and find the ground and the year: from the results, or else from the scan."""
    files = [] if outcome.error else sorted(path for path in work.rglob("*") if path.suffix.lower() in SUFFIXES)
    counts, ground, year = {}, None, outcome.year
    for path in files:
        names = (
            [None] if path.suffix.lower() == ".parquet" else [name for name, kind in pyogrio.list_layers(path) if kind]
        )
        layers = [read_features(path, layer=name) for name in names]
        counts[path.relative_to(work).as_posix()] = sum(map(len, layers))
        ground = next((found for found in map(coverage_of, layers) if found is not None), ground)
    with suppress(MapkitError):
        frame = Frame.of(open_sheet(outcome.sheet_path))
        ground = gpd.GeoSeries([frame.to_world(frame.box)], crs=frame.crs) if ground is None else ground
        year = year or frame.year
    on_earth = ground is not None and ground.crs and ground.crs.geodetic_crs
    outline = shapely.union_all(ground.to_crs("EPSG:4326").make_valid().to_numpy()).wkt if on_earth else None  # type: ignore[union-attr]
    status = FAILED if outcome.error else DONE if any(counts.values()) else EMPTY
    return replace(outcome, status=status, counts=counts, ground=outline, year=year)


def _write_thumbnail(outcome: Outcome, work: Path) -> None:
    """Shrink the notebook's last picture or, if it drew none, the scan."""
    cells = nbformat.read(work / NOTEBOOK, 4).cells if (work / NOTEBOOK).exists() else []
    shown: list[Any] = [one.get("data", {}) for cell in cells for one in cell.get("outputs", [])]
    pictures = [data[mime] for data in shown for mime in ("image/png", "image/jpeg") if mime in data]
    with suppress(MapkitError):
        picture = (
            Image.open(io.BytesIO(base64.b64decode(pictures[-1])))
            if pictures
            else Image.fromarray(read_small(Path(outcome.sheet_path), 1024)[1])
        )
        picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        picture.convert("RGB").save(work / THUMBNAIL, quality=80)
