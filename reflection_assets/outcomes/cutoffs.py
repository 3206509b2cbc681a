"""A decision's *cutoff*: the instant up to which it knew the market."""

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import DAY
from reflection_assets.storage.arrays import flags, integers


def decision_cutoffs(decisions: pa.Table) -> np.ndarray:
    """Return each decision's time in seconds since 1970, or else 00:00 UTC of its date."""
    has_time = flags(decisions["time"].is_valid())
    return np.where(has_time, integers(decisions["time"]), integers(decisions["date"]) * DAY)
