"""The use cases of the project. Commands and other front ends only present what these return."""

from reflection_assets.api.log import DecisionLog
from reflection_assets.api.review_agent import ReviewAgent

__all__ = ["DecisionLog", "ReviewAgent"]
