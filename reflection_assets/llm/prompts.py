"""Prompt files: Jinja templates in the home's `prompts/`, which the product only reads."""

import hashlib
import re
import traceback
from functools import lru_cache
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.disk import file_stamp
from reflection_assets.tabular.text import decode

_JINJA = SandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_FENCE_TAG = re.compile(r"<(?=\s*/?\s*data\b)", re.IGNORECASE)


def as_data(text: str) -> str:
    """Fences a user's text. It cannot close the fence itself."""
    return f"<data>\n{_FENCE_TAG.sub('&lt;', text)}\n</data>"


def render_prompt(home: Home, name: str | Path, /, **values: object) -> str:
    """`name` is a file of `prompts/`, with or without `.md`, or the path of any other."""
    path = _path(home, name)
    try:
        return _compile(_source(path, file_stamp(path))).render(values).strip()
    except InputError:
        raise
    except TemplateSyntaxError as error:
        raise InputError(f"{home.label(path)}, line {error.lineno}: {error.message}") from None
    except Exception as error:  # a template's expressions can raise anything
        frames = traceback.extract_tb(error.__traceback__)
        line = next((frame.lineno for frame in reversed(frames) if frame.filename == "<template>"), 1)
        raise InputError(
            f"{home.label(path)}, line {line}: {error}. Its variables are {', '.join(sorted(values))}."
        ) from None


def prompt_version(home: Home, name: str | Path) -> str:
    """A hash of the file's text, the same in any encoding and with any line ends."""
    path = _path(home, name)
    return hashlib.sha256(_source(path, file_stamp(path)).encode()).hexdigest()[:8]


def _path(home: Home, name: str | Path) -> Path:
    return name if isinstance(name, Path) else home.prompt_path(f"{name.removesuffix('.md')}.md")


@lru_cache(maxsize=32)
def _source(path: Path, _stamp: str) -> str:
    """The file's stamp is only part of the cache's key, so that an edited file is read again."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The prompt {path} cannot be read: {error.strerror}.") from None
    text = decode(content).replace("\r\n", "\n")
    if not text.strip():
        raise InputError(f"The prompt {path} is empty. Delete it to use the default.")
    return text


@lru_cache(maxsize=32)
def _compile(source: str) -> Template:
    return _JINJA.from_string(source)
