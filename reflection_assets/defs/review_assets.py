"""The evidence on what helps."""

import dagster as dg

from reflection_assets.defs.presentation import declared, described
from reflection_assets.defs.resource import HomeResource
from reflection_assets.review.memory_evaluation import update_memory_evaluations
from reflection_assets.review.scorecards import update_scorecards
from reflection_assets.storage.schemas.review import MEMORY_EVALUATIONS, SCORECARDS


@dg.asset(**declared(SCORECARDS, "review"), deps=["realized_returns", "market_contexts"])
def scorecards(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, SCORECARDS, update_scorecards(home)))


@dg.asset(**declared(MEMORY_EVALUATIONS, "review"), deps=["lessons"])
def memory_evaluations(
    context: dg.AssetExecutionContext, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(
            metadata=described(home, MEMORY_EVALUATIONS, update_memory_evaluations(home))
        )
