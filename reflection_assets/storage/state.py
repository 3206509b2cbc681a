"""Typed notes under `data/state/`. Losing them costs only recomputation."""

import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from reflection_assets.storage.disk import replace_file

State = TypeVar("State")
_adapter_of: Callable[[Any], TypeAdapter] = cache(TypeAdapter)  # converts between a dataclass and plain JSON


class StateFile(Generic[State]):
    """Holds one dataclass of the type `kind`. Its fields need defaults, which stand in for lost notes."""

    def __init__(self, path: Path, kind: type[State]) -> None:
        self.path = path
        self._adapter = _adapter_of(kind)

    def load(self) -> State:
        """Return the saved notes, or the defaults if they are missing, damaged or from another release."""
        try:
            saved = json.loads(self.path.read_bytes())
            return self._adapter.validate_python(saved["state"] if saved["release"] == _release() else {})
        except (OSError, ValueError, KeyError, TypeError):
            return self._adapter.validate_python({})

    def save(self, state: State) -> None:
        """Write the notes if they changed. Call it after the tables are written, under the same lock."""
        if state != self.load():
            saved = {"release": _release(), "state": self._adapter.dump_python(state)}
            replace_file(self.path, json.dumps(saved, default=str).encode(), durable=False)


@cache
def _release() -> list[str]:
    """Return the versions that notes hold for, since another release may compute differently."""
    return [version("reflection-assets"), version("exchange-calendars")]
