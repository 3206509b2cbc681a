"""Imports run one way, and the rules know nothing of Dagster."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter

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


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in PACKAGE.rglob("[!_]*.py")
    }
    needs = defaultdict(set)
    for module, path in paths.items():
        at_run_time = re.sub(r"if TYPE_CHECKING:.*\n(    .*\n|\n)+", "", path.read_text("utf-8"))
        for node in ast.walk(ast.parse(at_run_time)):
            if isinstance(node, ast.ImportFrom):
                needs[module] |= {
                    node.module,
                    *(f"{node.module}.{alias.name}" for alias in node.names),
                } & paths.keys()
    assert len(list(TopologicalSorter(needs).static_order())) > 100


def test_the_analysis_uses_one_dataframe_library():
    analysis = {"calls", "stats", "findings", "lessons", "memory", "reports"}
    assert [
        file for file, owner, module in imports() if owner in analysis and module.startswith("pandas")
    ] == []


def test_only_the_dagster_layer_imports_dagster_and_only_its_public_names():
    of_dagster = [(owner, module) for _, owner, module in imports() if module.startswith("dagster")]
    assert {owner for owner, _ in of_dagster} == {"defs"}
    assert [module for _, module in of_dagster if "._" in module] == []
