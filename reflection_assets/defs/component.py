"""A home as a Dagster component, for projects that declare their definitions in `defs.yaml`."""

import dagster as dg
from pydantic import Field

from reflection_assets.bucket.address import is_url
from reflection_assets.defs.build import build_definitions


class ReflectionComponent(dg.Component, dg.Model, dg.Resolvable):
    """Measures one desk's picks, finds its repeated mistakes, and reports on them each week."""

    home: str = Field(
        description="The home: a bucket's URL, or a folder, which may be relative to this file."
    )
    name: str | None = Field(default=None, description="Goes on every asset key, job, sensor and schedule.")

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        """Return the home's definitions."""
        is_relative = not is_url(self.home) and not self.home.startswith("~")
        return build_definitions(context.path / self.home if is_relative else self.home, name=self.name)
