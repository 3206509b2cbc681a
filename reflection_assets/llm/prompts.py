"""Prompt files: Jinja templates in the home's `prompts/`, which the product only reads."""

import hashlib
import re
import traceback
from functools import lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import file_stamp
from reflection_assets.tabular.text import decode

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_compile = lru_cache(maxsize=32)(_JINJA.from_string)
_FENCE_TAG = re.compile(r"<(?=\s*/?\s*data\b)", re.IGNORECASE)


def as_data(text: str) -> str:
    """Fence a user's text in data tags, which the text cannot close itself."""
    return f"<data>\n{_FENCE_TAG.sub('&lt;', text)}\n</data>"


def render_prompt(home: Home, name: str | Path, /, **values: object) -> str:
    """Fill in a prompt file. Raises `InputError`, with the line, for a fault in it.

    `name` is a file of `prompts/`, with or without `.md`, or the path of any other.
    """
    path = _path(home, name)
    source = _source(path, file_stamp(path))
    try:
        return _compile(source).render(values).strip()
    except TemplateSyntaxError as error:
        raise InputError(f"{home.label(path)}, line {error.lineno}: {error.message}") from None
    except Exception as error:  # a template's expressions can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        line = next((frame.lineno for frame in reversed(frames) if frame.filename == "<template>"), 1)
        names = ", ".join(sorted(values))
        raise InputError(f"{home.label(path)}, line {line}: {error}. Its variables are {names}.") from None


def prompt_version(home: Home, name: str | Path) -> str:
    """Return a hash of the file's text, which is the same in any encoding and with any line ends."""
    path = _path(home, name)
    return hashlib.sha256(_source(path, file_stamp(path)).encode()).hexdigest()[:8]


def _path(home: Home, name: str | Path) -> Path:
    """Return the path of a prompt: the home's own copy, or else the default."""
    return name if isinstance(name, Path) else home.prompt_path(f"{name.removesuffix('.md')}.md")


@lru_cache(maxsize=32)
def _source(path: Path, _stamp: str) -> str:
    """Read a prompt file. Its stamp is only part of the cache's key, so that an edited file is read again."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The prompt {path} cannot be read: {error.strerror}.") from None
    text = decode(content).replace("\r\n", "\n")
    if not text.strip():
        raise InputError(f"The prompt {path} is empty. Delete it to use the default.")
    return text
