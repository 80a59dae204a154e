"""The samples in the README and the manual run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

import mapkit
from mapkit.cli import app
from mapkit.sheets.frame import Frame
from tests.helpers import picture, write_tiff
from tools.write_api_reference import PAGE, reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_samples(page):
    """Run a page's Python, with only a few steps of training, and its ``mapkit`` commands. Returns how many ran."""
    names, count = {}, 0
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(re.sub(r"minutes=\d+", "steps=2", code), names)
            count += 1
        for command in re.findall(r"^mapkit ((?:extract|batch|notebooks) .*)", code, re.MULTILINE):
            assert CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False).exit_code == 0
            count += 1
    return count


@pytest.fixture
def own_files(tmp_path, monkeypatch):
    """The files that the samples speak of."""
    monkeypatch.chdir(tmp_path)
    sample = mapkit.samples.topographic(size=768)
    frame = Frame.of(sample.sheet)
    Path("scans").mkdir()
    for name in ("bray-2001.tif", "bray-1950.tif", "scans/bray.tif"):
        write_tiff(name, picture(sample.sheet), crs=frame.crs, transform=frame.transform)
    mapkit.write_features(sample.only("road").guide, "railroads-2018.shp")
    for name, kind in (("model", "areas"), ("regions", "regions")):
        mapkit.load_model(ROOT / f"tests/formats/models-1/{kind}.safetensors").save(f"{name}.safetensors")


# The samples of archives.md run in tests/sources, against its server.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```python" in page.read_text("utf-8") and page.stem != "archives"],
    ids=lambda page: page.stem,
)
def test_every_sample_runs(own_files, page):
    assert run_samples(page)


def test_every_link_leads_to_a_page_and_a_heading():
    for page in PAGES:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE)
                assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], page


def test_the_api_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "Run python -m tools.write_api_reference"
