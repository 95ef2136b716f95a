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


@pytest.fixture(scope="module")
def summary():
    tuned_on = ("course", "second", "third", "fourth", "fifth")
    measurements = [each for name in tuned_on for each in silicon.measured(name, "H100")]
    last_of_each = {each.launch.kernel: each for each in measurements}
    return summarize([compare(each, "H100") for each in last_of_each.values()])


@pytest.mark.parametrize("figure", AT_MOST)
def test_errors_have_not_grown(summary, figure):
    assert summary[figure] <= AT_MOST[figure]


@pytest.mark.parametrize("figure", AT_LEAST)
def test_agreement_has_not_fallen(summary, figure):
    assert summary[figure] >= AT_LEAST[figure]
