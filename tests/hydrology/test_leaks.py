"""The warnings about leaks do not depend on what was computed before."""

import warnings

import numpy as np
import pytest
from terrain import hills, on_grid

import geoflood as gf


def warnings_after(names, **options):
    heights = hills((20, 30)) + np.arange(20, dtype=np.float32)[:, None]
    heights[5, 9] = np.nan
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        land = gf.Drainage(on_grid(heights), connectivity=8, **options)
        for name in names.split():
            getattr(land, name)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("options", [{}, {"boundary": "wrap"}, {"sea_level": 2}], ids=str)
def test_the_order_of_the_results_changes_no_warning(options):
    orders = "depth stats", "puddles streams", "accumulation puddles", "hand wetness stats"
    first, *others = (warnings_after(names, **options) for names in orders)
    assert "1 inner void swallows the runoff of" in first[0]
    assert others == [first] * 3
