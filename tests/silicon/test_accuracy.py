"""The model must stay as close to the H100 as it is. Tighten a bound when the model gets better.

The subset is one launch of each kernel that the model was tuned on. The unseen set stays out, or it would be tuned on.
"""

import pytest

from gpulab import silicon
from gpulab.silicon.accuracy import compare, summarize

AT_MOST = {
    "failed": 0,
    "time_error_median": 0.053,
    "time_error_mean": 0.088,
    "time_error_p90": 0.21,
    "instruction_error_median": 0.045,
    "achieved_occupancy_error": 0.038,
}
AT_LEAST = {"stall_overlap": 0.86, "top_stall": 0.85, "sectors_within_2_percent": 0.96, "blocks_per_sm_right": 0.95}


@pytest.fixture(scope="module")
def summary():
    measurements = [each for name in ("course", "second", "third", "fourth") for each in silicon.measured(name, "H100")]
    last_of_each = {each.launch.kernel: each for each in measurements}
    return summarize([compare(each, "H100") for each in last_of_each.values()])


@pytest.mark.parametrize("figure", AT_MOST)
def test_errors_have_not_grown(summary, figure):
    assert summary[figure] <= AT_MOST[figure]


@pytest.mark.parametrize("figure", AT_LEAST)
def test_agreement_has_not_fallen(summary, figure):
    assert summary[figure] >= AT_LEAST[figure]
