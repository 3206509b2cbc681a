"""Tells when the bars under a ticker are those of a namesake: another coin or company with the same symbol.

Yahoo's SUI-USD, for example, is not the coin that exchanges call SUI.
"""

import numpy as np

OTHER_SCALE = np.log(3)


def is_namesakes_close(
    quotes: np.ndarray, closes: np.ndarray, *, is_coin: np.ndarray | bool, lists_splits: np.ndarray | bool
) -> np.ndarray:
    """Flag the closes that cannot be prices of what was quoted. `quotes` are less any later splits.

    Coins do not split, so a factor of three either way is enough. A stock's quote must lie that far above
    the close of a source that lists splits. Otherwise an unlisted split may be the cause, and a quote far
    below the close may be an option's premium.
    """
    gap = np.log(quotes / closes)
    return np.where(is_coin, np.abs(gap) >= OTHER_SCALE, lists_splits & (gap >= OTHER_SCALE))
