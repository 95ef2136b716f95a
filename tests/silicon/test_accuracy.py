"""The model must stay as close to the H100 as it is. Tighten a bound when the model gets better.

The subset is one launch of each kernel that the model was tuned on. The unseen set stays out, or it would be tuned on.
"""

import pytest

from gpulab import silicon
from gpulab.silicon.accuracy import compare, summarize

AT_MOST = {
    "failed": 0,
    "time_error_median": 0.05,
    "time_error_mean": 0.083,
    "time_error_p90": 0.2,
    "instruction_error_median": 0.043,
    "achieved_occupancy_error": 0.034,
}
AT_LEAST = {"stall_overlap": 0.86, "top_stall": 0.86, "sectors_within_2_percent": 0.95, "blocks_per_sm_right": 0.95}


def last_of_each_kernel(*sets):
    last = {each.launch.kernel: each for name in sets for each in silicon.measured(name, "H100")}
    return [compare(each, "H100") for each in last.values()]


@pytest.fixture(scope="module")
def first_sets():
    return last_of_each_kernel("course", "tuning_1", "tuning_2", "tuning_3")


@pytest.fixture(scope="module")
def summary(first_sets):
    return summarize(first_sets + last_of_each_kernel("tuning_4"))


def test_sectors_agree_more_often_without_tuning_4(first_sets):
    assert summarize(first_sets)["sectors_within_2_percent"] >= 0.96


@pytest.mark.parametrize("figure", AT_MOST)
def test_errors_have_not_grown(summary, figure):
    assert summary[figure] <= AT_MOST[figure]


@pytest.mark.parametrize("figure", AT_LEAST)
def test_agreement_has_not_fallen(summary, figure):
    assert summary[figure] >= AT_LEAST[figure]
