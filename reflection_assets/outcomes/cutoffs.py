"""The instant up to which a decision knew the market."""

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import DAY
from reflection_assets.storage.arrays import flags, integers


def decision_cutoffs(decisions: pa.Table) -> np.ndarray:
    """In seconds: each decision's time, or else 00:00 UTC of its date."""
    has_time = flags(decisions["time"].is_valid())
    return np.where(has_time, integers(decisions["time"]), integers(decisions["date"]) * DAY)
