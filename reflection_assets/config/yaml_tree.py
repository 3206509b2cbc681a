"""Parses YAML within limits, into a tree whose nodes know their line."""

from typing import Any

import yaml

from reflection_assets.domain.limits import MAX_YAML_DEPTH
from reflection_assets.errors import InputError

_MOST_VALUES = 20_000
_STANDARD_TAGS = "tag:yaml.org,2002:"


class _BoundedLoader(yaml.SafeLoader):
    """A YAML loader that limits the depth and the number of values.

    It counts an alias as all that it stands for, so that a small file cannot unfold into a huge one.
    """

    def __init__(self, text: str, label: str) -> None:
        super().__init__(text)
        self.label = label
        self.depth = 0
        self.values = 0
        self.size_of: dict[yaml.Node, int] = {}  # of each finished node, in values

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Build the next node. Refuse one that passes a limit, holds itself or has a custom tag."""
        event = self.peek_event()
        place = f"{self.label}, line {line_of(event)}"
        values_before = self.values
        self.depth += 1
        if self.depth > MAX_YAML_DEPTH:
            raise InputError(f"{place}: nested deeper than the limit of {MAX_YAML_DEPTH} levels.")
        node: Any = super().compose_node(parent, index)
        self.depth -= 1
        if not isinstance(event, yaml.AliasEvent):
            self.values += 1
            self.size_of[node] = self.values - values_before
        elif node in self.size_of:
            self.values += self.size_of[node]
        else:
            raise InputError(f"{place}: an alias stands for a value that holds it.")
        if self.values > _MOST_VALUES:
            raise InputError(f"{place}: more than the limit of {_MOST_VALUES:,} values, aliases unfolded.")
        if not node.tag.removeprefix(_STANDARD_TAGS).isalpha():
            raise InputError(f"{place}: a YAML tag (a word that begins with !) has no meaning here.")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Build the next mapping, with what `<<` names merged into it.

        Keys that are overridden are dropped, so that only a real repeat is left to refuse.
        """
        node = super().compose_mapping_node(anchor)
        own = [(key, value) for key, value in node.value if key.tag != f"{_STANDARD_TAGS}merge"]
        self.flatten_mapping(node)
        winners = {str(key.value): (key, value) for key, value in node.value}
        node.value = list(dict.fromkeys([*own, *winners.values()]))
        return node


def parse_yaml(text: str, label: str) -> yaml.Node | None:
    """Return the root node of a YAML text, or None if it is empty. `label` names the file in errors.

    No message quotes a line of the file, which may hold a secret.
    """
    # No-break spaces and code fences come along with text that is copied from a page.
    lines = text.replace("\xa0", " ").splitlines()
    text = "\n".join("" if line.startswith("```") else line.rstrip() for line in lines)
    try:
        return _BoundedLoader(text, label).get_single_node()
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "'\\t'" in (error.problem or ""):
            raise InputError(f"{label}, line {line}: YAML allows no tab here. Use spaces.") from None
        opened = error.context_mark.line + 1 if error.context_mark else line
        context = f", {error.context} from line {opened}" if opened != line else ""
        raise InputError(
            f"{label}, line {line}: not valid YAML ({error.problem}{context}). "
            "Check the indentation, the quotes and the space after each colon."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError(f"{label}, line {line}: holds a character that YAML does not allow.") from None


def line_of(node: yaml.Node) -> int:
    """Return the line on which a node starts, counted from 1."""
    return node.start_mark.line + 1


def is_null(node: yaml.Node) -> bool:
    """Return whether the node is empty, or says `null` or `~`."""
    return node.tag == f"{_STANDARD_TAGS}null"
