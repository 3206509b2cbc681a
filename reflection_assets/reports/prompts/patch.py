"""A patch that adds lines to the picker's prompt. It works on bytes, as `git apply` does."""

import codecs
import difflib
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflection_assets.errors import InputError
from reflection_assets.home import Home

PROMPT_NAME = "portfolio_manager.md"
PROMPT_LABEL = f"prompts/{PROMPT_NAME}"
_HEADING = b"Rules from the weekly review:"
_RULES = re.compile(re.escape(_HEADING) + rb"\r?\n(?P<list>(?:- .*\n?)*)(?:\r?\n)?")
# A first paragraph of one line that holds no template block, asks for no ending, and is not the last.
_OPENING = re.compile(rb"(?!#|.*(?:\{[%#]|\b[Ee]nd\b|:\r?\n)).+\n\r?\n(?=\s*\S)")
_FINDING_ID = re.compile(r"\(F-[0-9a-f]{6}\)$")
_NO_NEWLINE = b"\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Prompt:
    """The picker's prompt as it is on disk."""

    content: bytes
    is_in_home: bool  # if not, it is the package's default, and the patch creates the home's copy

    @classmethod
    def of(cls, home: Home) -> "Prompt":
        """Read the home's own prompt, or else the package's default."""
        path = home.prompt_path(PROMPT_NAME)
        try:
            return cls(path.read_bytes(), path == home.root / PROMPT_LABEL)
        except OSError as error:
            raise InputError(f"Cannot read the prompt {path}: {error.strerror}.") from error

    def says(self, instruction: str) -> bool:
        """Return whether the prompt has the instruction already.

        A finding is known by its id, since its threshold may have moved.
        """
        finding = _FINDING_ID.search(instruction)
        return (finding[0] if finding else instruction).encode() in self.content

    def patched(self, instructions: Sequence[str]) -> bytes | None:
        """Return the prompt with the instructions that it lacks.

        The result is None if there is nothing to add, or if the prompt is UTF-16, which git takes for binary.
        """
        new = [f"- {instruction}".encode() for instruction in instructions if not self.says(instruction)]
        if not new or b"\0" in self.content:
            return None
        newline = b"\r\n" if b"\r\n" in self.content else b"\n"
        return _with_rules(self.content, new, newline)

    def patch(self, instructions: Sequence[str]) -> bytes | None:
        """Return the unified diff from the prompt to its `patched` form, or None if there is no such form."""
        patched = self.patched(instructions)
        if patched is None:
            return None

        # Without a `diff --git` line, paths are relative to the home even where it lies inside a repository.
        lines = difflib.diff_bytes(
            difflib.unified_diff,
            _lines(self.content) if self.is_in_home else [],
            _lines(patched),
            fromfile=f"a/{PROMPT_LABEL}".encode() if self.is_in_home else b"/dev/null",
            tofile=f"b/{PROMPT_LABEL}".encode(),
        )
        return b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)


def _with_rules(prompt: bytes, new: list[bytes], newline: bytes) -> bytes:
    """Add lines to the prompt's list of rules.

    The list goes near the top, since a prompt ends by saying how the reply must end.
    """
    mark = codecs.BOM_UTF8 if prompt.startswith(codecs.BOM_UTF8) else b""
    prompt = prompt.removeprefix(mark)
    rules = _RULES.search(prompt)
    listed = rules["list"].splitlines() if rules else []
    if rules:
        prompt = prompt[: rules.start()] + prompt[rules.end() :]
    opening = _OPENING.match(prompt)
    place = opening.end() if opening else 0
    block = newline.join([_HEADING, *listed, *new, b"", b""])
    return mark + prompt[:place] + block + prompt[place:]


def _lines(content: bytes) -> list[bytes]:
    """Split a file into lines as git does. `splitlines` would also break at a lone carriage return."""
    return io.BytesIO(content).readlines()
