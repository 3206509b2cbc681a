"""What later releases must keep. Add to these lists; never take from them."""

import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import typer.main
from pydantic import BaseModel

import reflection_assets
from reflection_assets.api.entries import Entry
from reflection_assets.cli.main import app
from reflection_assets.config.settings import Settings
from reflection_assets.lessons.history import Lesson
from reflection_assets.tradingagents import TradingMemoryLog
from tests.support.homes import ROOT
from tests.support.manual import TABLES

PINNED = Path(__file__).with_name("public_names.json")


def calls():
    for owner in (reflection_assets.DecisionLog, reflection_assets.ReviewAgent):
        for name, method in vars(owner).items():
            if name == "__init__" or not name.startswith("_"):
                yield (owner.__name__ if name == "__init__" else f".{name}") + bare_signature(method)
    yield f"replay{bare_signature(reflection_assets.replay)}"


def bare_signature(function):
    parameters = [
        item.replace(annotation=item.empty) for item in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature([item for item in parameters if item.name != "self"]))


def commands():
    return {
        name: [option for parameter in command.params for option in parameter.opts if option.startswith("--")]
        for name, command in typer.main.get_command(app).commands.items()
    }


def defaults(section, prefix=""):
    for name, value in section:
        yield from (
            defaults(value, f"{prefix}{name}.") if isinstance(value, BaseModel) else [(prefix + name, value)]
        )


def public_names():
    return {
        "package": reflection_assets.__all__,
        "calls": list(calls()),
        "tradingagents": [
            name + bare_signature(method)
            for name, method in vars(TradingMemoryLog).items()
            if name == "__init__" or not name.startswith("_")
        ],
        "entry": list(Entry.__annotations__),
        "lesson": [field.name for field in fields(Lesson)],
        "commands": {name: " ".join(options) for name, options in commands().items()},
        "settings": dict(defaults(Settings())),
        "tables": {
            spec.name: " ".join(f"{column.name}:{column.type_name}" for column in spec.columns)
            for spec in TABLES
        },
    }


def test_the_public_names_are_the_pinned_ones():
    assert public_names() == json.loads(PINNED.read_text("utf-8"))


def test_the_manual_lists_them():
    page = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [
        name
        for name in (*reflection_assets.__all__, *calls(), *Entry.__annotations__)
        if f"`{name}" not in page
    ] == []
    for name, options in commands().items():
        (row,) = re.findall(rf"(?m)^\| `{name}[ `].*", page)
        assert re.findall(r"`(--[\w-]+)", row.rpartition(" | ")[2]) == options


def test_the_shipped_config_explains_every_key():
    text = (ROOT / "config.yaml").read_text("utf-8")
    keys = [key.rpartition(".")[2] for key, _ in defaults(Settings())]
    assert [key for key in keys if not re.search(rf"(?m)^[ #]*{key}:", text)] == []
