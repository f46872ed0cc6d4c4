"""Imports run one way, as docs/architecture.md lists them."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import t1reg_classic

PACKAGE = Path(t1reg_classic.__file__).parent
# Anything not named is the data model, which comes first.
LAYERS = [
    {"io", "fitting", "simulate"},
    {"registration"},
    {"heart"},
    {"analysis"},
    {"decisions"},
    {"report"},
    {"export"},
    {"pipeline"},
    {"batch"},
    {"stored"},
    {"review"},
    {"training"},
    {"cli"},
    {"__main__"},
]


def layer(part):
    return next((index for index, names in enumerate(LAYERS) if part in names), -1)


def imported_parts(file):
    package = ".".join(file.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}".split(".")[1] for alias in node.names)


def test_imports_point_up_the_list():
    wrong = []
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).with_suffix("").parts[0]
        for other in set(imported_parts(file)) - {own}:
            if layer(other) > layer(own) or layer(other) == layer(own) == 0:
                wrong.append((str(file.relative_to(PACKAGE)), other))
    assert not wrong
