"""Puts a ticker's market into words, for a prompt."""

from reflection_assets.outcomes.contexts.market import MarketContext

_SIGNS = {-1: "negative", 0: "zero", 1: "positive"}


def describe_market(market: MarketContext) -> str:
    """Return a list of what was measured of the market. A figure that is missing has no line."""
    lines = [f"Last close, adjusted: {market.close:.6g} on {market.bar_date}", f"Regime: {market.regime}"]
    if market.rsi is None:
        lines.append("There is too little price history for indicators")
    else:
        lines.append(f"RSI(14): {market.rsi:.0f}")
    if market.trend is not None:
        lines.append(f"Trend: {'over' if market.trend > 0 else 'under'} the 50-session average")
    if market.macd_sign is not None:
        lines.append(f"MACD(12, 26): {_SIGNS[int(market.macd_sign)]}")
    ratios = {
        "Place in the Bollinger band (0 is the lower edge, 1 the upper)": market.bollinger,
        "20-session volatility over 120-session volatility": market.relative_volatility,
        "Volume over its 20-session average": market.relative_volume,
    }
    lines += [f"{label}: {value:.2f}" for label, value in ratios.items() if value is not None]
    return "\n".join(f"- {line}" for line in lines)
