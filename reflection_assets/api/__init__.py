"""Every use case. Commands and other front ends only present what these return."""

from reflection_assets.api.log import DecisionLog, ReviewAgent

__all__ = ["DecisionLog", "ReviewAgent"]
