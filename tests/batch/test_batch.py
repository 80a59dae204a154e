"""Real worker processes and kernels."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import distributed
import nbformat
import psutil
import pytest
import rasterio

import mapkit
from mapkit.batch.jobs import plan
from mapkit.errors import ArgumentError, WriteError
from tests.helpers import noise, write_tiff

# It writes GeoJSON by hand, so that its kernel starts quickly.
CODE = """
import json, os, pathlib, time
name = pathlib.Path(sheet_path).stem
pathlib.Path(f"{name}.{os.getpid()}.started").touch()
while pathlib.Path(f"{name}.hold").exists():
    time.sleep(0.05)
if open(sheet_path, "rb").read(2) != b"II":
    raise ValueError("<b>not a scan</b>")
if pathlib.Path("full").exists():
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
point = {"type": "Feature", "properties": {"name": name}, "geometry": {"type": "Point", "coordinates": [0, 0]}}
pathlib.Path(output, "found.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [point] * count}))
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parameters = nbformat.v4.new_code_cell(
        "sheet_path = None\noutput = None\ncount = 1\nnote = None", metadata={"tags": ["parameters"]}
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[parameters, nbformat.v4.new_code_cell(CODE)], metadata=kernel), "job.ipynb"
    )
    Path("scans").mkdir()
    for number, name in enumerate("abc"):
        write_tiff(
            Path(f"scans/{name}.tif"), noise(), crs="EPSG:4326", transform=rasterio.Affine(0.01, 0, number, 0, -0.01, 1)
        )


def names_found():
    return sorted(name for layer in mapkit.batch.results("out") for name in layer.get("name", ()))


def until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def test_a_bad_sheet_stops_nothing_and_a_rerun_does_only_what_changed():
    Path("scans/c.tif").write_text("broken")
    Path("list.csv").write_text("Sheet_Path;Year;Count\nscans/a.tif;1900;2\nscans/b.tif;1950;0\nscans/c.tif;;\n")
    table = mapkit.batch.run("job.ipynb", "list.csv", "out")
    assert table[["status", "features"]].values.tolist() == [["done", 2], ["empty", 0], ["failed", 0]]
    assert (list(table["year"][:2]), table.geometry[1].bounds) == ([1900, 1950], pytest.approx((1, 0.6, 1.6, 1)))
    report = Path("out/report.html").read_text("utf-8")
    assert ("&lt;b&gt;not a scan" in report, report.count("<img"), report.count('class="empty"')) == (True, 2, 1)
    assert nbformat.read("out/failed/c/notebook.ipynb", 4).cells

    write_tiff(Path("scans/c.tif"), noise())
    os.utime("scans/b.tif", (0, 0))
    assert mapkit.batch.run("job.ipynb", "list.csv", "out").attrs["ran"] == 2
    assert mapkit.batch.run("job.ipynb", "list.csv", "out").attrs["ran"] == 0
    assert names_found() == ["a", "a", "c"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_killed_worker_and_a_full_disk_lose_and_double_nothing():
    Path("a.hold").touch()
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        command = [
            Path(sys.executable).with_name("mapkit"),
            "batch",
            "job.ipynb",
            "scans",
            "-o",
            "out",
            "--scheduler",
            cluster.scheduler_address,
        ]
        with subprocess.Popen(command) as batch:
            kernel = psutil.Process(int(until(lambda: list(Path().glob("a.*.started")))[0].name.split(".")[1]))
            kernel.parent().kill()
            until(lambda: len(list(Path().glob("a.*.started"))) == 2)
            Path("a.hold").unlink()
        assert (batch.returncode, names_found()) == (0, ["a", "b", "c"])

        Path("full").touch()
        table = mapkit.batch.run("job.ipynb", "scans", "out", {"count": 2}, scheduler=cluster.scheduler_address)
    assert table["error"].str.contains("OSError").all()
    assert [len(json.loads(path.read_text())["features"]) for path in Path("out/sheets").glob("*/found.geojson")] == [
        1
    ] * 3


def test_a_killed_batch_resumes():
    Path("c.hold").touch()
    batch = psutil.Popen(
        [Path(sys.executable).with_name("mapkit"), "batch", "job.ipynb", "scans", "-o", "out", "--workers", "2"]
    )
    until(lambda: len(list(Path().glob("out/sheets/*"))) == 2 and list(Path().glob("c.*.started")))
    with pytest.raises(WriteError, match="Another batch"):
        mapkit.batch.run("job.ipynb", "scans", "out")
    for process in (*batch.children(recursive=True), batch):
        process.kill()
    batch.wait()
    Path("c.hold").unlink()
    assert mapkit.batch.run("job.ipynb", "scans", "out").attrs["ran"] == 1
    assert (names_found(), Path("out/.work").exists()) == (["a", "b", "c"], False)


def test_parameters_keep_their_types_and_names_stay_apart(tmp_path):
    Path("list.csv").write_text(
        'My sheets\n\npath;count;NOTE\nx/a.tif;1,5;007\ny/A.tif;2;"""; import os"\nx/a.tif;1,5;007\n'
    )
    jobs = plan("job.ipynb", "list.csv", {"count": 9}, tmp_path / "out")
    assert [(job.parameters["count"], job.parameters["note"]) for job in jobs] == [(1.5, "007"), (2, '"; import os')]
    assert len({job.name.lower() for job in jobs}) == 2


def test_one_odd_cell_leaves_the_other_numbers_alone(tmp_path):
    Path("list.csv").write_text("path;count\na.tif;3,005E+02\nb.tif;n/a\nc.tif;2\n")
    assert [job.parameters["count"] for job in plan("job.ipynb", "list.csv", {}, tmp_path)] == [300.5, "n/a", 2]


def test_bad_requests_are_refused_before_any_work():
    with pytest.raises(ArgumentError, match="no shared parameter cuont"):
        mapkit.batch.run("job.ipynb", "scans", "out", {"cuont": 1})
    with pytest.raises(ArgumentError, match="not a notebook"):
        mapkit.batch.run("scans/a.tif", "scans", "out")
    with pytest.raises(WriteError, match="holds other files"):
        mapkit.batch.run("job.ipynb", "scans", ".")
