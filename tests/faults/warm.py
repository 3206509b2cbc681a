"""Imported by the process that children are forked from, so that they start with no imports to do.

It must not run a step, since Polars hangs in a child whose parent has started its threads.
"""

import gc
import importlib
import pkgutil

import reflection_assets
from reflection_assets.domain.calendars import calendar_of

for module in pkgutil.walk_packages(reflection_assets.__path__, "reflection_assets."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
for library in ("anthropic", "jinja2", "scipy.sparse", "tests.support.commands"):
    importlib.import_module(library)
calendar_of("SPY")
gc.collect()
gc.freeze()
