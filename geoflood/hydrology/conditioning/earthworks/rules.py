"""Turn the fields of earthworks into their rules, and refuse those that contradict each other."""

import numpy as np

from geoflood.array_types import Array
from geoflood.errors import FileError
from geoflood.features.batches import FeatureBatch
from geoflood.spec.feature_sources import EARTHWORK_AMOUNTS

RULE = np.dtype(
    [("row", np.int64)]
    + [(name, np.float64) for name in ("raise_to", "lower_to", "change", "radius", "slope")]
)
"""What a feature does. Features with one `row` of the table act as one.

A level that is not given is infinite. `change` is negative to lower the ground. `radius` is half
the width, and `slope` the metres across for one height unit.
"""

_FARTHEST = 1e12  # metres, which cover any DEM and do not overflow


def rules_of(amounts: Array, metres: float) -> Array:
    """Return the rules for the numbers of a batch. `metres` is per height unit."""
    raise_to, lower_to = amounts.T[:2]
    raise_by, lower_by, width, slope = np.nan_to_num(amounts.T[2:])
    rules = np.zeros(len(amounts), RULE)
    rules["raise_to"] = np.nan_to_num(raise_to, nan=-np.inf)
    rules["lower_to"] = np.nan_to_num(lower_to, nan=np.inf)
    rules["change"] = raise_by - lower_by
    rules["radius"] = np.minimum(width / 2, _FARTHEST)
    rules["slope"] = np.minimum(slope, _FARTHEST) * metres
    return rules


def reaches_of(rules: Array, low: Array | float, high: Array | float) -> Array:
    """Return how many metres from its shape each feature may change ground of this range."""
    most = np.maximum(rules["raise_to"] - low, high - rules["lower_to"])
    most = np.clip(np.maximum(most, abs(rules["change"])), 0, _FARTHEST)
    reaches: Array = np.minimum(rules["radius"] + rules["slope"] * most, _FARTHEST)
    return reaches


def act_as_one(batch: FeatureBatch) -> bool:
    """Return whether the amount is a number after the bar."""
    return any(name in batch.constants for name in EARTHWORK_AMOUNTS)


def require_one_amount(batch: FeatureBatch, rows: Array) -> None:
    """Raise FileError unless each of these features says in one way how the ground moves."""
    amounts = batch.amounts[rows, : len(EARTHWORK_AMOUNTS)]
    given, (raise_to, lower_to, *_) = ~np.isnan(amounts), amounts.T
    from_fields = given & ~np.isin(EARTHWORK_AMOUNTS, batch.constants)
    is_mixed = (from_fields.sum(axis=1) > 0) & act_as_one(batch)
    wrong = (given.sum(axis=1) != 1 + (raise_to <= lower_to)) | is_mixed
    if not wrong.any():
        return
    at = int(wrong.argmax())
    feature = f"Feature {batch.numbers[rows[at]]} of {batch.source}"
    values = [f"{k} {v:g}" for k, v in zip(EARTHWORK_AMOUNTS, amounts[at], strict=True) if v == v]
    if not values:
        raise FileError(
            f"{feature} has none of raise_to, lower_to, raise_by and lower_by; give it one or, for "
            "example, add |lower_by=2 to the file's name (its fields: "
            f"{', '.join(batch.fields) or 'none'})."
        )
    if is_mixed[at]:
        advice = "one number is given for all features, so their own amounts must be empty"
    elif (amounts[at] == 0).any():
        advice = "keep one or, if 0 stands for empty, add |nodata=0 to the file's name"
    elif raise_to[at] > lower_to[at]:
        advice = "to level the ground, raise_to must not be above lower_to"
    else:
        advice = "keep one, as only raise_to and lower_to go together"
    raise FileError(f"{feature} has {' and '.join(values)}; {advice}.")
