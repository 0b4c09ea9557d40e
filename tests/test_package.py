"""The import structure of the package."""

import ast
import graphlib
import pkgutil
from pathlib import Path

import pytest
from support import get_shared_path, run_python

import gdrl_jax

PACKAGE_DIRECTORY = Path(gdrl_jax.__file__).parent
# From the top down, as in docs/architecture.md.
LAYERS = [
    {"cli", "__main__"},
    {"experiments", "report", "transformer"},
    {"fitting", "classification", "intersections", "plots"},
    {"model", "training"},
    {"io", "methods"},
    {"models"},
    {"data", "likelihoods", "nn", "stats", "synthetic", "metrics"},
    {"linalg", "runtime", "batch", "structure", "processes", "errors"},
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names}
IMPORT_SCRIPT = """
import importlib, logging, pkgutil, jax, gdrl_jax
from jax._src import xla_bridge
initial_config = dict(jax.config.values)
for module in pkgutil.walk_packages(gdrl_jax.__path__, "gdrl_jax."):
    if module.name != "gdrl_jax.__main__":
        importlib.import_module(module.name)
assert not xla_bridge.backends_are_initialized() and not logging.root.handlers
assert initial_config.items() <= jax.config.values.items()
"""


def iter_referenced_names(path):
    """Yield each dotted name that a file imports, or accesses as an attribute of `gdrl_jax`."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                assert level == 0, f"{path} has a relative import"
                yield from (f"{module}.{alias.name}" for alias in aliases)
            case ast.Attribute(value=ast.Name(id="gdrl_jax"), attr=attribute):
                yield f"gdrl_jax.{attribute}"


def find_dependencies(path):
    """Return the top-level modules and packages that a file depends on."""
    dependencies = set()
    for name in iter_referenced_names(path):
        match name.split("."):
            case ["gdrl_jax", child, *_] if child in DEPTHS:
                dependencies.add(child)
            case ["gdrl_jax", child, *_] if child in gdrl_jax.__all__:
                dependencies.add(getattr(gdrl_jax, child).__module__.split(".")[1])
    return dependencies


@pytest.fixture(scope="module")
def import_graph():
    graph = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        name = path.relative_to(PACKAGE_DIRECTORY).parts[0].removesuffix(".py")
        if name != "__init__":
            graph.setdefault(name, set()).update(find_dependencies(path) - {name})
    return graph


def test_every_module_has_a_layer(import_graph):
    assert import_graph.keys() == DEPTHS.keys()


def test_imports_never_point_to_a_higher_layer(import_graph):
    edges = [(name, target) for name, targets in import_graph.items() for target in targets]
    assert ("model", "io") in edges
    assert [(name, target) for name, target in edges if DEPTHS[target] < DEPTHS[name]] == []


def test_imports_have_no_cycle(import_graph):
    assert set(graphlib.TopologicalSorter(import_graph).static_order()) == DEPTHS.keys()


def test_import_configures_nothing_and_initializes_no_backend():
    process = run_python("-c", IMPORT_SCRIPT)
    assert process.returncode == 0, process.stderr


def test_top_level_names_resolve():
    assert all(hasattr(gdrl_jax, name) for name in gdrl_jax.__all__)
    assert set(gdrl_jax.__all__) <= set(dir(gdrl_jax))
    assert not hasattr(gdrl_jax, "undefined_name")


def test_documented_names_resolve():
    lines = get_shared_path("style/public_names.txt").read_text("utf-8").splitlines()
    names = [line for line in lines if line.startswith("gdrl_jax.")]
    assert len(names) > 80
    for name in names:
        pkgutil.resolve_name(name)
