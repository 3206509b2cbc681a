"""Loads a function that a user names as `package.module:function`."""

import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from reflection_assets.config.secrets import without_secrets
from reflection_assets.errors import InputError


def load_function(name: str, *folders: Path) -> Callable[..., Any]:
    """Import and return the named function. Its module may be installed, or lie in one of `folders`."""
    module, _, attribute = (part.strip() for part in name.partition(":"))
    module = module.removesuffix(".py").replace("/", ".")
    if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InputError(f"{name!r} does not name a function. Write it as module:function.")
    sys.path.extend(str(folder) for folder in folders if str(folder) not in sys.path)
    try:
        function = resolve_name(f"{module}:{attribute}")
    except Exception as error:  # a module can raise anything as it loads
        is_absent = isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}.")
        cause = f"{module} is not installed, and not in {folders[0]}" if is_absent else described(error)
        raise InputError(f"{name} cannot be loaded: {cause}.") from error
    if not callable(function):
        raise InputError(f"{name} is not a function.")
    return function


def described(error: Exception) -> str:
    """Word an error of a user's code, with the first line of that code in its traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = (str(Path(__file__).parents[1]), "<frozen", str(Path(traceback.__file__).parent / "importlib"))
    theirs = [one for one in frames if not one.filename.startswith(ours) and one.name != "resolve_name"]
    place = f" ({Path(theirs[0].filename).name}, line {theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {without_secrets(str(error))[:300].rstrip('.')}{place}"
