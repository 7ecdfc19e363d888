"""Each plot's curve in a few numbers, and the curves of groups."""

import datetime

import numpy as np
import pandas as pd
import pytest

from uavcrop.trials.series.curves import group_by
from uavcrop.trials.series.lines import charts_of
from uavcrop.trials.series.timing import describe_curves

START = datetime.date(2022, 5, 1)
DATES = [START + datetime.timedelta(days) for days in (0, 10, 20, 40, 60)]
GAP = np.nan


@pytest.mark.parametrize(
    ("values", "green_up", "peak", "senescence", "auc"),
    [
        ([0.2, 0.4, 0.8, 0.6, 0.2], 12, 20, 45, 31),
        ([0.2, GAP, 0.8, GAP, 0.2], 10, 20, 40, 30),
        ([0.2, 0.2, 0.8, 0.8, 0.7], 15, 20, None, 38),  # it is still green at the end
        ([0.7, 0.8, 0.8, 0.2, 0.2], None, 10, 30, 29.5),  # it was green at the start
        ([0.14, 0.1, 0.16, 0.1, 0.1], None, 20, None, 7.1),  # it never came up
        ([GAP, 0.2, 0.8, 0.2, GAP], 15, 20, 30, None),
        ([GAP, GAP, 0.8, GAP, GAP], None, 20, None, None),
        ([GAP] * 5, None, None, None, None),
    ],
)
def test_a_curve_gives_only_what_its_flights_show(values, green_up, peak, senescence, auc):
    curve = describe_curves(np.array([values, [0.5] * 5]), DATES, min_rise=0.1).iloc[0]
    dates = curve[["green_up", "peak_date", "senescence"]]
    days = [None if pd.isna(date) else (date.date() - START).days for date in dates]
    assert days == pytest.approx([green_up, peak, senescence], abs=0.5)
    assert curve["auc"] == pytest.approx(auc or np.nan, nan_ok=True)
    assert curve["flights"] == np.isfinite(values).sum()


def test_the_area_spans_the_flights_that_measured_the_feature():
    heights = np.array([[GAP, 1, GAP, 1, GAP]])
    assert describe_curves(heights, DATES, min_rise=0.1)["auc"][0] == 30


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (["N100", None, "N50", "n0"], ["n0", "N50", "N100", "(blank)"]),
        ([100.0, GAP, -5.0, 20.0], ["-5", "20", "100", "(blank)"]),
        (np.arange(12) + 0.5, ["0.5 to 2.5", "3.5 to 5.5", "6.5 to 8.5", "9.5 to 11.5"]),
    ],
)
def test_groups_are_in_a_natural_order(values, groups):
    assert list(group_by(pd.DataFrame({"dose": values}), "dose").of_parcel.categories) == groups


def test_of_many_groups_the_highest_and_lowest_are_named():
    groups = group_by(pd.DataFrame({"entry": np.repeat(np.arange(30), 2)}), "entry")
    ndvi = np.repeat(np.arange(30) / 100, 2)[:, None] + [0.1, 0.2, 0.6, 0.5, 0.2]
    ndvi[-2:, 2:4] = GAP  # the best entry was missed at its peak
    charts = charts_of({"ndvi": ndvi}, DATES, groups, {})
    assert [int(line.name) for line in charts.legend] == [29, 28, 27, 26, 25, 4, 3, 2, 1, 0]
    assert len({line.colour for line in charts.legend}) == 10
    assert len(charts.panels[0].faint) == 20
