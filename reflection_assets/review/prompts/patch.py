"""A patch that appends lines to the picker's prompt. It works on bytes, as `git apply` does."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

from reflection_assets.errors import InputError
from reflection_assets.home import Home

PROMPT_NAME = "portfolio_manager.md"
PROMPT_LABEL = f"prompts/{PROMPT_NAME}"
_HEADING = b"Rules from the weekly review:"
_CONTEXT_LINES = 3


@dataclass(frozen=True)
class Prompt:
    content: bytes
    is_in_home: bool  # if not, it is the package's default, and the patch creates the home's copy

    @classmethod
    def of(cls, home: Home) -> "Prompt":
        path = home.prompt_path(PROMPT_NAME)
        try:
            return cls(path.read_bytes(), path == home.root / PROMPT_LABEL)
        except OSError as error:
            raise InputError(f"Cannot read the prompt {path}: {error.strerror}.") from error

    def says(self, instruction: str) -> bool:
        return instruction.encode() in self.content

    def patch(self, instructions: Sequence[str]) -> bytes | None:
        """None if there is nothing to add, or if the prompt is UTF-16, which git takes for binary."""
        new = [f"- {instruction}".encode() for instruction in instructions if not self.says(instruction)]
        if not new or b"\0" in self.content:
            return None
        newline = b"\r\n" if b"\r\n" in self.content else b"\n"
        lines = io.BytesIO(self.content).readlines()
        added = [line + newline for line in (new if _HEADING in self.content else [b"", _HEADING, *new])]
        removed = [lines.pop()] if lines and not lines[-1].endswith(b"\n") else []
        added = [line + newline for line in removed] + added
        if not self.is_in_home:
            lines, removed, added = [], [], lines + added
        context = lines[-_CONTEXT_LINES:]
        start, old_count = len(lines) - len(context) + 1, len(context) + len(removed)
        # Without a `diff --git` line, paths are relative to the home even where it lies inside a repository.
        header = (
            f"--- {f'a/{PROMPT_LABEL}' if self.is_in_home else '/dev/null'}\n+++ b/{PROMPT_LABEL}\n"
            f"@@ -{start if old_count else 0},{old_count} +{start},{len(context) + len(added)} @@\n"
        )
        return b"".join(
            [
                header.encode(),
                *(b" " + line for line in context),
                *(b"-" + line + b"\n\\ No newline at end of file\n" for line in removed),
                *(b"+" + line for line in added),
            ]
        )
