"""The much-traded coins whose plain symbol Yahoo has given to another, obscure coin."""

# Yahoo tells them apart by a number after the symbol.
_NUMBERS = {
    **{"APT": 21794, "ARB": 11841, "ASTER": 36341, "COMP": 5692, "GMX": 11857, "GRT": 6719, "HYPE": 32196},
    **{"IMX": 10603, "MNT": 27075, "MORPHO": 34104, "PEPE": 24478, "POL": 28321, "STRK": 22691, "STX": 4847},
    **{"SUI": 20947, "TAO": 22974, "TON": 11419, "UNI": 7083, "ZK": 24091},
}


def yahoos_symbol(ticker: str) -> str:
    """Return the symbol under which Yahoo keeps a ticker's prices, such as SUI20947-USD for SUI-USD."""
    coin, _, quote = ticker.partition("-")
    return f"{coin}{_NUMBERS[coin]}-{quote}" if coin in _NUMBERS and len(quote) == 3 else ticker
