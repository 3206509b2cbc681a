"""A stand-in for the memory log of TradingAgents."""

from reflection_assets.tradingagents.memory_log import TradingMemoryLog

__all__ = ["TradingMemoryLog"]
