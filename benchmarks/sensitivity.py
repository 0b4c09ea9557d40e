"""Halve and double the named constants of `MODULES`, and compare the fits to several views.

    python benchmarks/sensitivity.py
    python benchmarks/sensitivity.py --modules methods.structural

A constant of the networks is varied on a nonlinear case of `simulations.py`, and any other on the
linear cases. A result counts as changed if its blocks differ from those at the default, or if the
canonical correlations with the default's factors fall below 0.95.
"""

import argparse
import ast
import importlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import simulations
from scipy.linalg import subspace_angles

import gdrl_jax
from gdrl_jax.training.trainer_cache import get_trainer

_MIN_CORRELATION = 0.95
_NONLINEAR_CASE = "absolute_value"
MODULES = [
    "fitting.multiview.constants",
    "fitting.multiview.features",
    "likelihoods.gaussian",
    "likelihoods.negative_binomial",
    "likelihoods.selection",
    "methods.optimizers",
    "methods.structural",
    "models.measurement",
    "models.structural",
    "stats.eigenvalues",
    "stats.ridge",
]
# The stems of the files that run only if networks are considered.
_NETWORK_FILES = {
    "optimizers",
    "planning",
    "rounds",
    "scores",
    "search",
    "selection",
    "sizes",
    "structural",
    "subsets",
    "validation",
}


class Constant(NamedTuple):
    """A module's number, tuple of numbers, or entry `key` of a dictionary."""

    module: Any
    name: str
    key: str | None = None


def list_constants(module: Any) -> Iterator[Constant]:
    """Yield the constants that `module` defines by numeric literals."""
    for statement in ast.parse(inspect.getsource(module)).body:
        match statement:
            case ast.Assign([ast.Name("HYPER")], ast.Dict()) if hasattr(module, "ROUND_HYPER"):
                yield from (Constant(module, "HYPER", key) for key in module.HYPER)
            case ast.Assign(
                [ast.Name(name)],
                ast.Constant(int() | float()) | ast.Tuple([ast.Constant(int() | float()), *_]),
            ):
                yield Constant(module, name)


def _list_package_modules() -> list[Any]:
    return [module for name, module in sys.modules.items() if name.startswith("gdrl_jax.")]


def is_network_constant(constant: Constant) -> bool:
    """Whether only the networks use `constant`."""
    users = [constant.module]
    if constant.module.__name__.endswith("constants"):
        sources = {x: Path(x.__file__).read_text() for x in _list_package_modules() if x.__file__}
        users = [x for x, source in sources.items() if f"constants.{constant.name}" in source]
    paths = [Path(x.__file__) for x in users]
    return all(x.stem in _NETWORK_FILES and x.parent.name != "likelihoods" for x in paths)


def _scale_value(value: Any, factor: float) -> Any:
    if isinstance(value, tuple):
        return tuple(_scale_value(x, factor) for x in value)
    return type(value)(value * factor)


@contextmanager
def scale_constant(constant: Constant, factor: float) -> Iterator[None]:
    """Multiply `constant` by `factor`, also in the modules that have imported it."""
    value = getattr(constant.module, constant.name)
    with ExitStack() as stack:
        if constant.key:
            stack.enter_context(
                mock.patch.dict(value, {constant.key: value[constant.key] * factor})
            )
        else:
            for module in _list_package_modules():
                if getattr(module, constant.name, None) is value:
                    scaled = _scale_value(value, factor)
                    stack.enter_context(mock.patch.object(module, constant.name, scaled))
        if ".methods." in constant.module.__name__:  # it may be part of a compiled step
            get_trainer.cache_clear()
            stack.callback(get_trainer.cache_clear)
        yield


def fit_case(name: str, seed: int) -> pd.DataFrame:
    """Return the factors of a simulated case, or an empty table if its fit fails."""
    generator = (simulations.LINEAR | simulations.NONLINEAR)[name]
    views = generator(np.random.default_rng(seed)).views
    try:
        return gdrl_jax.fit(views, verbose=False).factors(views)
    except gdrl_jax.DivergedError, np.linalg.LinAlgError:
        return pd.DataFrame()


def is_changed(factors: pd.DataFrame, default: pd.DataFrame) -> bool:
    """Whether the blocks or the subspace of `factors` differ from those of `default`."""
    if list(factors) != list(default):
        return True
    return bool(np.cos(subspace_angles(factors, default)).min() < _MIN_CORRELATION)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modules", nargs="+", choices=MODULES, default=MODULES)
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    defaults = {name: fit_case(name, args.seed) for name in [*simulations.LINEAR, _NONLINEAR_CASE]}
    for module_name in args.modules:
        for constant in list_constants(importlib.import_module(f"gdrl_jax.{module_name}")):
            cases = [_NONLINEAR_CASE] if is_network_constant(constant) else simulations.LINEAR
            changed = {}
            for label, factor in [("halved", 0.5), ("doubled", 2)]:
                with scale_constant(constant, factor):
                    results = {name: fit_case(name, args.seed) for name in cases}
                changed[label] = [x for x in cases if is_changed(results[x], defaults[x])]
            print(module_name, constant.key or constant.name, changed, flush=True)


if __name__ == "__main__":
    main()
