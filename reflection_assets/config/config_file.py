"""Reads config.yaml. Whatever is wrong in it is refused by name and line."""

import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from reflection_assets.config.providers import DEFAULT_PROVIDER, PROVIDERS
from reflection_assets.config.secrets import without_secrets
from reflection_assets.config.settings import ImportSettings, InputSettings, Section, Settings
from reflection_assets.config.yaml_tree import is_null, line_of, parse_yaml
from reflection_assets.domain import limits
from reflection_assets.domain.ratings import read_default_rating
from reflection_assets.errors import InputError
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.text import check_size, decode, past_limit

KeyPath = tuple[str | int, ...]  # such as ("returns", "extra_horizons", 0)

_KEY_PREFIXES = [vendor.key_prefix for vendor in PROVIDERS.values() if vendor.key_prefix]
_API_KEY_NAME = re.compile(r"api_?key|auth_?token|secret|password")
_KEY_ADVICE = (
    "an API key does not belong in this file. "
    f"Remove it, and set {PROVIDERS[DEFAULT_PROVIDER].key_variable} in the environment."
)
_PLAINER_WORDS = {  # than pydantic's
    "Value error, ": "",
    "Input should": "it should",
    "a valid list": "a list such as [a, b]",
    "a valid boolean": "true or false",
    "a valid integer": "a whole number",
}
_MOST_FAULTS_SHOWN = 10
# The importer's own readers of two settings under `imports`. Each raises InputError.
_IMPORT_CHECKS: dict[str, Any] = {"columns": chosen_headers, "default_rating": read_default_rating}


def load_settings(path: Path, label: str | None = None) -> Settings:
    """Return the settings in this file, or the defaults if there is no file.

    A fault raises InputError, whose message shows nothing that looks like a secret. It calls the file
    `label`, or else by its path.
    """
    try:
        if not path.exists() and not path.is_symlink():
            return Settings()
        check_size(path)
        if path.stat().st_size > limits.MAX_CONFIG_BYTES:
            raise InputError(f"{path} is {past_limit(limits.MAX_CONFIG_BYTES)} for settings.")
        root = parse_yaml(decode(path.read_bytes()), str(path))
        return Settings() if root is None or is_null(root) else _Reader().read(root, str(path))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError as error:
        around_path = str(error).split(str(path))  # which may look like a secret itself
        raise InputError((label or str(path)).join(without_secrets(part) for part in around_path)) from None


class _Reader:
    """One reading of a YAML tree as settings, which collects every fault with its line.

    It hands pydantic each value as it was typed, because to YAML the ticker ON is true and 010 is eight.
    """

    def __init__(self) -> None:
        self.key_lines: dict[KeyPath, int] = {}
        self.value_lines: dict[KeyPath, int] = {}
        self.faults: set[tuple[int, str]] = set()  # each is a line and a message

    def read(self, root: yaml.Node, label: str) -> Settings:
        """Return the settings, or raise an InputError that lists the faults. `label` names the file."""
        typed = self._plain(root, ())
        try:
            settings = Settings.model_validate(typed)
        except ValidationError as invalid:
            self.faults.update(map(self._explain, invalid.errors()))
        if isinstance(typed, dict):
            with suppress(ValidationError):  # its faults are listed already
                self._check_imports(ImportSettings.model_validate(typed.get("imports")))
        if self.faults:
            shown = sorted(self.faults)[:_MOST_FAULTS_SHOWN]
            raise InputError("\n".join(f"{label}, line {line}: {fault}" for line, fault in shown))
        return settings

    def _plain(self, node: yaml.Node, path: KeyPath) -> Any:
        """Return the node as dicts, lists and strings, and note its line."""
        self.value_lines[path] = line_of(node)
        if is_null(node) or len(path) > limits.MAX_YAML_DEPTH:  # aliases can nest deeper than the text does
            return None
        if isinstance(node, yaml.MappingNode):
            return self._plain_mapping(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*path, index)) for index, item in enumerate(node.value)]
        if any(prefix in node.value for prefix in _KEY_PREFIXES):
            self.faults.add((line_of(node), _KEY_ADVICE))
        return node.value.strip()

    def _plain_mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, Any]:
        """Return a mapping as a dict, and note a fault for each key that is set twice."""
        typed: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for key, value in node.value:
            name = key.value.strip() if isinstance(key, yaml.ScalarNode) else "?"
            # Other keys than those of a section or a setting are the user's own, such as tickers.
            if len(path) in ((2,) if path[:1] == ("inputs",) else (0, 1)):
                name = re.sub(r"[- ]", "_", name.lower())
            if name == "prices" and not path and name in typed and _only_vouches(value):
                typed[name] = _with_vouched(typed[name], self._plain(value, (name,)))
            elif first_line := first_lines.get(name.lower()):
                twice = f"{_dotted((*path, name))} is set twice, first on line {first_line}. Keep one."
                self.faults.add((line_of(key), twice))
            else:
                first_lines[name.lower()] = self.key_lines[*path, name] = line_of(key)
                typed[name] = self._plain(value, (*path, name))
        return typed

    def _explain(self, error: Any) -> tuple[int, str]:
        """Return the line and a plain message for one of pydantic's errors."""
        path = error["loc"]
        if path[:1] == ("inputs",) and error["type"] in ("extra_forbidden", "model_type", "dict_type"):
            keys = ", ".join(InputSettings.model_fields)
            return self.key_lines[
                path
            ], f"{_dotted(path)} is wrong. Below `inputs:` goes a name, and below that: {keys}."
        if error["type"] == "extra_forbidden":
            return self.key_lines[path], _unknown_key(_dotted(path))
        if error["type"] == "model_type":
            section = type(Settings.model_fields[path[0]].default) if path else Settings
            example = f"`{next(iter(section.model_fields))}: …`"
            return self.value_lines[path], f"{_dotted(path) or 'the file'} must hold keys, as in {example}."
        cause = error["msg"].partition(", unable to")[0]
        for words, plainer in _PLAINER_WORDS.items():
            cause = cause.replace(words, plainer)
        nearest_key = path
        while nearest_key and nearest_key not in self.key_lines:
            nearest_key = nearest_key[:-1]
        line = self.key_lines.get(nearest_key, 1)
        may_be_a_key = str(path[-1]).endswith("_env")
        shown = "that" if may_be_a_key else _shown(error["input"])
        return line, f"{_dotted(path)} cannot be {shown}: {cause}."

    def _check_imports(self, imports: ImportSettings) -> None:
        """Note the faults under `imports` that only the importer's own readers can find."""
        for name, check in _IMPORT_CHECKS.items():
            try:
                check(getattr(imports, name))
            except InputError as error:
                self.faults.add((self.key_lines["imports", name], str(error)))


def _only_vouches(node: yaml.Node) -> bool:
    """Return whether a `prices` section holds nothing but `vouched`.

    That is the line which the checks advise. It may be pasted anywhere, and more than once.
    """
    is_one_key = isinstance(node, yaml.MappingNode) and [key.value for key, _ in node.value] == ["vouched"]
    return is_one_key and isinstance(node.value[0][1], yaml.MappingNode)


def _with_vouched(prices: Any, pasted: dict[str, Any]) -> Any:
    """Return the `prices` section with the days of a pasted `vouched` added to its own."""
    prices = prices or {}
    if not isinstance(prices, dict) or not isinstance(vouched := prices.get("vouched") or {}, dict):
        return prices  # its own fault is reported
    for ticker, days in pasted["vouched"].items():
        earlier = vouched.get(ticker)
        vouched[ticker] = earlier + days if isinstance(earlier, list) and isinstance(days, list) else days
    return prices | {"vouched": vouched}


def _shown(typed: Any) -> str:
    """Word a refused value for a message."""
    if isinstance(typed, str):
        return repr(typed[:60])
    return "empty" if typed is None else "of that form"


def _dotted(path: KeyPath) -> str:
    """Spell a path as `returns.holding_days`, without positions in lists or pydantic's mark for a key."""
    return ".".join(part[:60] for part in path if isinstance(part, str) and part != "[key]")


def _unknown_key(dotted: str) -> str:
    """Return what to tell the user about a key that is no setting."""
    section, _, name = dotted.rpartition(".")
    if _API_KEY_NAME.search(name) or any(prefix in name.replace("_", "-") for prefix in _KEY_PREFIXES):
        return _KEY_ADVICE
    if section == "notify" and "url" in name:
        return "put the URLs in an environment variable, and name that in notify.url_env."
    valid = []
    for top, field in Settings.model_fields.items():
        valid.append(top)
        if isinstance(field.default, Section):
            valid += [f"{top}.{key}" for key in type(field.default).model_fields]
    if dotted in valid:
        return f"write {dotted} as `{name}:`, indented on a line below `{section}:`."
    misplaced = [key for key in valid if key.rpartition(".")[2] == name]
    if misplaced:
        return f"{dotted} is in the wrong section. Did you mean {' or '.join(misplaced)}?"
    # Both map a bare name to its dotted key.
    siblings = {key.rpartition(".")[2]: key for key in valid if key.rpartition(".")[0] == section}
    anywhere = {key.rpartition(".")[2]: key for key in valid} | siblings
    nearest = get_close_matches(name, siblings, 1) or get_close_matches(name, anywhere, 1, cutoff=0.8)
    nearest = nearest or get_close_matches(name, siblings or anywhere, 1, cutoff=0)
    return f"{dotted} is not a setting. The nearest is {anywhere[nearest[0]]}."
