"""Imports run one way, and the rules know nothing of Dagster."""

import ast
import re

from tests.support.homes import ROOT

PACKAGE = ROOT / "reflection_assets"


def imports():
    """(file, its top-level package, an imported module), imports inside functions included."""
    for path in sorted(PACKAGE.rglob("*.py")):
        owner = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and not owner.startswith("__"):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.name, owner, prefix + alias.name) for alias in node.names)


def test_a_package_imports_only_those_listed_above_it_in_the_manual():
    section = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("## Packages")[1].split("\n## ")[0]
    layers = [name for cell in re.findall(r"(?m)^\| (`.*?) \|", section) for name in re.findall(r"\w+", cell)]
    assert {owner for _, owner, _ in imports()} <= set(layers)
    ours = [
        (file, owner, module) for file, owner, module in imports() if module.startswith("reflection_assets.")
    ]
    assert len(ours) > 100
    assert [
        (file, module)
        for file, owner, module in ours
        if layers.index(module.split(".")[1]) > layers.index(owner)
    ] == []


def test_only_the_dagster_layer_imports_dagster_and_only_its_public_names():
    of_dagster = [(owner, module) for _, owner, module in imports() if module.startswith("dagster")]
    assert {owner for owner, _ in of_dagster} == {"defs"}
    assert [module for _, module in of_dagster if "._" in module] == []
