import pytest

from mapkit import charts, metrics
from mapkit.training.loop import Report
from tests.helpers import layer

TRUTH = layer([(0, 0), (100, 0)], [(0, 50), (300, 50)])
FOUND = layer([(0, 2), (100, 2)], [(0, 200), (100, 200)], [(0, 53), (200, 53)], confidence=[0.9, 0.6, 0.3])


def test_precision_and_recall_by_confidence():
    curve = metrics.precision_recall_curve(FOUND, TRUTH, buffer=3.01)
    assert curve.to_numpy().ravel() == pytest.approx([0.9, 1, 0.25, 0.6, 0.5, 0.25, 0.3, 0.75, 0.75], abs=0.01)


def test_charts_hold_their_data_and_save(tmp_path):
    made = [
        charts.precision_recall({"costs $5 or $_": FOUND, "empty": FOUND[:0]}, TRUTH),
        charts.confidence(FOUND.assign(review=["accepted", "rejected", None])),
        charts.offset(FOUND.iloc[[0, 2]], TRUTH),
    ]
    assert [part.dimension_values(1).sum() for part in made[1].element] == [1, 1, 1]
    (offsets,) = made[2].element
    assert offsets.dimension_values(0) @ offsets.dimension_values(1) == pytest.approx((2 + 2 * 3) / 3, abs=0.06)
    for chart in made:
        chart.save(tmp_path / "chart.png")
        assert (tmp_path / "chart.png").stat().st_size > 3000


def test_the_live_chart_is_redrawn_seldom_and_at_the_end(capsys):
    live = charts.LiveLoss()
    for step in range(1, 101):
        live(Report(step, step / 100, 1 / step, 0.5 if step > 40 else None))
    assert capsys.readouterr().out.count("image/png") == 2
    assert [len(curve) for curve in live.chart.element] == [100, 60]
