"""Share a batch's jobs out on dask, and gather how they went."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import distributed
import geopandas as gpd
import pandas as pd
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT
from filelock import FileLock, Timeout
from tqdm.auto import tqdm

from mapkit.batch.executing import WORK, execute
from mapkit.batch.jobs import SHEET, Job, plan
from mapkit.batch.outcomes import FAILED, Outcome, write_sheets
from mapkit.batch.report import summarize, write_report
from mapkit.errors import ArgumentError, WriteError
from mapkit.files import PathLike

_WORKER_BYTES = 3 * 2**30
_LOCK = ".mapkit-batch"


def run(
    notebook: PathLike,
    sheets: PathLike | pd.DataFrame,
    output: PathLike,
    parameters: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    minutes: float | None = None,
) -> gpd.GeoDataFrame:
    """Run a notebook once for each sheet. A failure stops nothing, and a rerun does only what is missing or changed.

    Parameters
    ----------
    notebook
        It must have the parameters `sheet_path` and `output`, a folder to write its results in.
    sheets
        A folder of scans; or a table, or its CSV file, of `sheet_path` and any other parameters.
    parameters
        Values for every sheet. A table's own come first.
    workers, scheduler
        How many local processes to use; or the address of a dask cluster that sees the same paths.
    minutes
        The longest that one cell may run.

    Returns
    -------
    The table of the sheets: `status`, `year`, `features`, any `error`, and the ground covered.
    """
    if (workers is not None and workers < 1) or (minutes is not None and minutes <= 0):
        raise ArgumentError(f"workers and minutes must be positive, not {workers} and {minutes}.")
    folder = Path(output).expanduser().resolve()
    if folder.is_dir() and not (folder / _LOCK).exists() and any(folder.iterdir()):
        raise WriteError(f"{folder} holds other files, which a batch might replace. Name a new or empty folder.")
    shared = {name: str(value) if isinstance(value, Path) else value for name, value in (parameters or {}).items()}
    jobs = plan(notebook, sheets, shared, folder)
    with _owning(folder):
        outcomes = {job.name: Outcome.find(folder, job.name, job.key) for job in jobs}
        if waiting := [job for job in jobs if outcomes[job.name] is None]:
            with _client(
                scheduler, min(workers or CPU_COUNT, len(waiting), workers or max(MEMORY_LIMIT // _WORKER_BYTES, 1))
            ) as client:
                futures = {client.submit(execute, job, folder, Path.cwd(), minutes, pure=False): job for job in waiting}
                done = distributed.as_completed(futures, loop=client.loop)
                for future in tqdm(done, "Sheets", len(futures), unit="sheet"):
                    outcomes[futures[future].name] = _outcome(future, futures[future])
        finished = [outcome for outcome in outcomes.values() if outcome]
        write_report(finished, folder)
        table = write_sheets(finished, folder)
    table.attrs = {"summary": summarize(finished), "ran": len(waiting)}
    return table


@contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Keep other batches out of a folder, and clear away unfinished work."""
    try:
        (folder / _LOCK).mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK / "lock").acquire(blocking=False)
    except Timeout as error:
        raise WriteError(f"Another batch is running in {folder}. Wait for it, or name another folder.") from error
    except OSError as error:
        raise WriteError(f"Cannot write in {folder}: {error.strerror}. Choose another path.") from error
    with lock:
        try:
            yield
        finally:
            shutil.rmtree(folder / WORK, ignore_errors=True)


@contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[distributed.Client]:
    with ExitStack() as stack:
        # Workers run whatever they are sent, so local ones listen on loopback only, with keys made for this run.
        local = (
            None
            if scheduler
            else distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it would still take port 8787 for its status
                memory_limit=None,
                silence_logs=logging.CRITICAL,
                env={"OMP_NUM_THREADS": str(max(CPU_COUNT // workers, 1))},
            )
        )
        try:
            client = distributed.Client(scheduler or stack.enter_context(local), set_as_default=False)  # type: ignore[arg-type]
        except (OSError, ValueError) as error:
            raise ArgumentError(f"No dask scheduler answers at {scheduler} ({error}). Check its address.") from error
        yield stack.enter_context(client)


def _outcome(future: distributed.Future, job: Job) -> Outcome:
    """A job can also fail outside its notebook, as on a full disk, or by killing its workers."""
    if error := future.exception():
        return Outcome(
            job.name, job.key, job.parameters.get(SHEET, ""), FAILED, job.year, f"{type(error).__name__}: {error}"
        )
    return future.result()
