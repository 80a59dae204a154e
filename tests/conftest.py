import pytest
from hypothesis import settings

import mapkit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share a trained model in one process."""
    for item in items:
        shares = "model" in item.fixturenames and not hasattr(item.module, "model")
        item.add_marker(pytest.mark.xdist_group("model" if shares else item.module.__name__))


@pytest.fixture(scope="session")
def taught():
    return mapkit.samples.topographic(seed=3, size=1536, georeferenced=False)


@pytest.fixture(scope="session")
def unseen():
    return mapkit.samples.topographic(seed=4, size=1280)


@pytest.fixture(scope="session")
def model():
    """Streams and railroads, learned from the misaligned guide alone."""
    sample = mapkit.samples.topographic(seed=1, size=2560).only("stream", "railroad")
    return mapkit.lines.train([(sample.sheet, mapkit.lines.align(sample.sheet, sample.guide))], steps=1400)
