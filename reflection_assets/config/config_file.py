"""Reads config.yaml. Whatever is wrong in it is refused by name and line."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from reflection_assets.config.settings import ImportSettings, Settings
from reflection_assets.config.yaml_tree import is_null, line_of, pairs_of, parse_yaml
from reflection_assets.domain import limits
from reflection_assets.domain.ratings import read_default_rating
from reflection_assets.errors import InputError
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.text import check_size, decode, past_limit

KeyPath = tuple[str | int, ...]

_DECIMAL_COMMA = re.compile(r"0,\d+|\d+,\d\d?")  # not 1,000, which may be a thousand
_API_KEY_NAME = re.compile(r"api_?key|auth_?token|secret|password")
_SECRET = re.compile(r"\bsk-[\w-]+|(?<=://)[^\s/]+(?=@)|(?=[A-Za-z]*\d)[A-Za-z0-9]{20,}")
_KEY_ADVICE = (
    "an API key does not belong in this file. Remove it, and set ANTHROPIC_API_KEY in the environment."
)
_MOST_FAULTS_SHOWN = 10


def load_settings(path: Path) -> Settings:
    """The defaults where there is no file."""
    try:
        if not path.exists() and not path.is_symlink():
            return Settings()
        check_size(path)
        if path.stat().st_size > limits.MAX_CONFIG_BYTES:
            raise InputError(f"{path} is {past_limit(limits.MAX_CONFIG_BYTES)} for settings.")
        return _Reader(str(path)).read(parse_yaml(decode(path.read_bytes()), str(path)))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError as error:
        parts = str(error).split(str(path))
        raise InputError(str(path).join(_SECRET.sub("…", part) for part in parts)) from None


class _Reader:
    """Hands pydantic each value as it was typed: to YAML, the ticker ON is true and 010 is eight."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.lines: dict[KeyPath, int] = {}
        self.faults: list[tuple[int, str]] = []

    def read(self, root: yaml.Node | None) -> Settings:
        if root is None or is_null(root):
            return Settings()
        typed = self._section(root, Settings, ())
        try:
            settings = Settings.model_validate(typed)
            self._check_imports(settings.imports)
        except ValidationError as error:
            for fault in error.errors():
                self._refuse_value(fault["loc"], fault["input"], fault["msg"])
        if self.faults:
            shown = sorted(set(self.faults))[:_MOST_FAULTS_SHOWN]
            raise InputError("\n".join(f"{self.label}, line {line}: {fault}" for line, fault in shown))
        return settings

    def _section(self, node: yaml.Node, model: type[BaseModel], path: KeyPath) -> dict[str, Any]:
        if not isinstance(node, yaml.MappingNode):
            example = f"{next(iter(model.model_fields))}: …"
            self.faults.append(
                (line_of(node), f"{_dotted(path) or 'the file'} must hold keys, as in `{example}`.")
            )
            return {}
        typed = {}
        for name, value in self._entries(node, path, fold_case=True):
            field = model.model_fields.get(name)
            if field is None:
                self.faults.append((self.lines[*path, name], _unknown_key(_dotted((*path, name)))))
            elif is_null(value) and isinstance(field.default, BaseModel | dict):
                continue
            elif isinstance(field.default, BaseModel):
                typed[name] = self._section(value, type(field.default), (*path, name))
            else:
                typed[name] = _as_meant(self._value(value, (*path, name)), field.default)
        return typed

    def _entries(
        self, node: yaml.MappingNode, path: KeyPath, *, fold_case: bool
    ) -> Iterator[tuple[str, yaml.Node]]:
        seen: dict[str, int] = {}
        for key, value in pairs_of(node):
            name = key.value.strip() if isinstance(key, yaml.ScalarNode) else "?"
            name = re.sub(r"[- ]", "_", name.lower()) if fold_case else name
            if name.lower() in seen:
                twice = (
                    f"{_dotted((*path, name))} is set twice, first on line {seen[name.lower()]}. Keep one."
                )
                self.faults.append((line_of(key), twice))
            else:
                seen[name.lower()] = self.lines[*path, name] = line_of(key)
                yield name, value

    def _value(self, node: yaml.Node, path: KeyPath) -> Any:
        if len(path) > limits.MAX_YAML_DEPTH:  # aliases can nest deeper than the text does
            return None
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, path, fold_case=False)
            return {name: self._value(value, (*path, name)) for name, value in entries}
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, index)) for index, item in enumerate(node.value)]
        if "sk-ant-" in node.value:
            self.faults.append((line_of(node), _KEY_ADVICE))
        return None if is_null(node) else node.value.strip()

    def _refuse_value(self, path: KeyPath, typed: Any, cause: str) -> None:
        line = next(
            (self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), 1
        )
        cause = cause.removeprefix("Value error, ").replace("Input should", "it should")
        cause = cause.partition(", unable to")[0].replace("a valid list", "a list such as [a, b]")
        cause = cause.replace("a valid boolean", "true or false").replace("a valid integer", "a whole number")
        shown = "empty" if typed is None else repr(typed[:60]) if isinstance(typed, str) else "of that form"
        self.faults.append((line, f"{_dotted(path)} cannot be {shown}: {cause}."))

    def _check_imports(self, imports: ImportSettings) -> None:
        try:
            chosen_headers(imports.columns)
        except InputError as error:
            self.faults.append((self.lines["imports", "columns"], str(error)))
        if imports.default_rating:
            try:
                read_default_rating(imports.default_rating)
            except InputError as error:
                self.faults.append((self.lines["imports", "default_rating"], str(error)))


def _as_meant(typed: Any, default: Any) -> Any:
    if not isinstance(typed, str):
        return typed
    if default is None and typed.lower() in ("none", "null", ""):
        return None
    if default == "yahoo" == typed.lower():  # any other source is a path, whose case matters
        return default
    if isinstance(default, float) and _DECIMAL_COMMA.fullmatch(typed):
        return typed.replace(",", ".")
    return typed.strip("“”‘’")  # a word processor's quotes


def _dotted(path: KeyPath) -> str:
    return ".".join(part[:60] for part in path if isinstance(part, str) and part != "[key]")


def _valid_keys() -> Iterator[str]:
    for name, field in Settings.model_fields.items():
        yield name
        if isinstance(field.default, BaseModel):
            yield from (f"{name}.{key}" for key in type(field.default).model_fields)


def _unknown_key(dotted: str) -> str:
    section, _, name = dotted.rpartition(".")
    if _API_KEY_NAME.search(name) or "sk_ant" in name:
        return _KEY_ADVICE
    valid = list(_valid_keys())
    if dotted in valid:
        return f"write {dotted} as `{name}:`, indented on a line below `{section}:`."
    if misplaced := [key for key in valid if key.rpartition(".")[2] == name]:
        return f"{dotted} is in the wrong section. Did you mean {' or '.join(misplaced)}?"
    siblings = {key.rpartition(".")[2]: key for key in valid if key.rpartition(".")[0] == section}
    anywhere = {key.rpartition(".")[2]: key for key in valid} | siblings
    nearest = get_close_matches(name, siblings, 1) or get_close_matches(name, anywhere, 1, cutoff=0.8)
    nearest = nearest or get_close_matches(name, siblings or anywhere, 1, cutoff=0)
    return f"{dotted} is not a setting. The nearest is {anywhere[nearest[0]]}."
