import pandas as pd
import pytest
import shapely

from mapkit import MapkitError, lines, metrics
from tests.helpers import blank_sheet, layer


@pytest.fixture(scope="module")
def streams(taught):
    return taught.only("stream").truth


def test_the_seed_and_steps_decide_the_weights(taught, streams):
    first, again, other = (lines.train([(taught.sheet, streams)], steps=8, seed=seed) for seed in (1, 1, 2))
    assert first.name == again.name != other.name
    assert (first.classes, first.dpi, first.training["steps"]) == (("stream",), 300, 8)


def test_rows_off_the_map_change_nothing(taught, streams):
    extra = pd.concat([streams.assign(on_map=True), taught.only("road").truth.assign(on_map=False)])
    assert len({lines.train([(taught.sheet, labels)], steps=8).name for labels in (streams, extra)}) == 1


def test_the_clock_stops_training(taught, streams):
    assert lines.train([(taught.sheet, streams)], minutes=0.02, steps=10**6).training["steps"] < 10**3


def test_an_interrupt_gives_a_usable_model_even_from_few_labels(taught, streams, unseen):
    """It stops before the decoder's turn, and half of the streams have no label."""

    def interrupt(report):
        if report.step == 250:
            raise KeyboardInterrupt

    half = streams[streams.length.cumsum() > streams.length.sum() / 2]
    model = lines.train([(taught.sheet, half)], steps=5000, callback=interrupt)
    assert model.training["interrupted"] and model.training["steps"] == 250
    assert metrics.completeness(model.extract(taught.sheet), streams.drop(half.index), 5) > 0.8
    assert metrics.correctness(model.extract(unseen.sheet), unseen.only("stream").truth, 14) > 0.7


def test_fine_tuning_learns_rejections_and_leaves_its_start_alone(model, taught, streams):
    name, railroads = model.name, taught.only("railroad").truth
    tuned = lines.train(
        [(taught.sheet, pd.concat([streams, railroads.assign(review="rejected")]))], steps=60, start=model
    )
    found = tuned.extract(taught.sheet)
    assert model.name == name
    assert metrics.completeness(found, railroads, 5) < 0.2 < 0.85 < metrics.completeness(found, streams, 5)


def test_fine_tuning_can_add_a_class(model, taught, streams):
    tuned = lines.train(
        [(taught.sheet, taught.only("road", "stream").truth), (blank_sheet(), layer())], steps=3, start=model
    )
    found = tuned.extract(taught.sheet)
    assert tuned.classes == (*model.classes, "road")
    assert metrics.completeness(found[found["label"] == "stream"], streams, 5) > 0.8


def test_a_sheet_smaller_than_a_window_trains():
    model = lines.train([(blank_sheet(40, 50), layer([(5, 5), (45, 30)]))], steps=5)
    assert model.classes == ("line",) and model.training["score"] is None


ROAD = layer([(10, 10), (300, 200)])


@pytest.mark.parametrize(
    ("examples", "options", "cause"),
    [
        ([], {}, "list like"),
        ((blank_sheet(), ROAD), {}, "list like"),
        ([(blank_sheet(), layer())], {}, "no label to learn from"),
        ([(blank_sheet(), ROAD.assign(on_map=False))], {}, "no label to learn from"),
        ([(blank_sheet(), ROAD, shapely.box(300, 0, 400, 50))], {}, "no label to learn from"),
        ([(blank_sheet(), ROAD.set_geometry(ROAD.buffer(2)))], {}, "have no lines"),
        ([(blank_sheet(), ROAD.set_crs(4326))], {}, "has a CRS"),
        ([(blank_sheet(), layer(*[[(0, 0), (9, 9)]] * 40, label=range(40)))], {}, "40 values"),
        ([(blank_sheet(), ROAD)], {"minutes": 0}, "minutes"),
        ([(blank_sheet(), ROAD)], {"preset": "best"}, "preset"),
        ([(blank_sheet(), ROAD)], {"device": "abacus"}, "device"),
        ([(blank_sheet(), ROAD)], {"start": "model.safetensors"}, "load_model"),
    ],
)
def test_bad_input(examples, options, cause):
    with pytest.raises(MapkitError, match=cause):
        lines.train(examples, **options)
