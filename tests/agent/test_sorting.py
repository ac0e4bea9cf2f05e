import numpy as np
import pytest

from agentnet.agent.operations import sort


@pytest.mark.parametrize("columns", [1, 3, 4, 9])
def test_columns_of_any_length_sort_as_in_numpy(columns):
    rng = np.random.default_rng(columns)
    for rows in [*range(70), 1000, 1025]:
        x = rng.choice([np.nan, np.inf, -np.inf, *range(30)], (rows, columns))
        np.testing.assert_array_equal(sort(x), np.sort(x, axis=0))
