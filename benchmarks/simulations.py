"""How often `fit` finds the true structure of small simulated data sets, at its defaults.

python benchmarks/simulations.py --seeds 100 101 102 103 104
"""

import argparse
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import gdrl_jax

_TWO_VIEWS = {"a+b": 2, "a": 1, "b": 2}


class Simulation(NamedTuple):
    """Views, and the dimension of each of their true blocks."""

    views: dict[str, np.ndarray]
    structure: dict[str, int]


type Generator = Callable[[np.random.Generator], Simulation]


def _draw_signals(
    rng: np.random.Generator, structure: dict[str, int], row_count: int, column_count: int
) -> dict[str, np.ndarray]:
    """Return each view's noise-free columns, which are linear in its factors."""
    factors = {block: rng.normal(size=(row_count, size)) for block, size in structure.items()}
    signals = {}
    for view in sorted({view for block in structure for view in block.split("+")}):
        z = np.hstack([x for block, x in factors.items() if view in block.split("+")])
        signals[view] = z @ rng.normal(size=(z.shape[1], column_count)) / np.sqrt(z.shape[1])
    return signals


def _add_noise(
    rng: np.random.Generator, signals: dict[str, np.ndarray], std: float | np.ndarray
) -> dict[str, np.ndarray]:
    return {view: x + std * rng.normal(size=x.shape) for view, x in signals.items()}


def draw_random_blocks(rng: np.random.Generator) -> Simulation:
    """Four views of 14 columns, each with a private factor, and four random shared blocks."""
    shared = ["+".join(x) for size in (2, 3, 4) for x in itertools.combinations("abcd", size)]
    structure = {str(block): 1 for block in rng.choice(shared, 4, replace=False)}
    structure |= dict.fromkeys("abcd", 1)
    return Simulation(_add_noise(rng, _draw_signals(rng, structure, 400, 14), 0.5), structure)


def draw_few_rows(rng: np.random.Generator) -> Simulation:
    """Fifty rows of 400 columns, whose noise levels differ."""
    stds = rng.uniform(0.5, 3, 400)
    return Simulation(_add_noise(rng, _draw_signals(rng, _TWO_VIEWS, 50, 400), stds), _TWO_VIEWS)


def draw_missing_values(rng: np.random.Generator) -> Simulation:
    """Half of the entries are missing, and the rest have heavy-tailed noise."""
    views = {
        view: np.where(rng.random(x.shape) < 0.5, np.nan, x + rng.standard_t(4, x.shape) / 2)
        for view, x in _draw_signals(rng, _TWO_VIEWS, 140, 60).items()
    }
    return Simulation(views, _TWO_VIEWS)


def draw_counts_and_binary(rng: np.random.Generator) -> Simulation:
    """Poisson counts at unequal depths, beside binary columns."""
    signals = _draw_signals(rng, _TWO_VIEWS, 140, 100)
    rates = rng.uniform(1, 5, (140, 1)) * np.exp(0.7 * signals["a"] + rng.normal(size=100))
    is_positive = 2 * signals["b"] > rng.logistic(size=(140, 100))
    return Simulation({"a": rng.poisson(rates) * 1.0, "b": is_positive * 1.0}, _TWO_VIEWS)


def draw_concentrations(rng: np.random.Generator) -> Simulation:
    """Log-normal columns in units that span orders of magnitude."""
    logs = _add_noise(rng, _draw_signals(rng, _TWO_VIEWS, 140, 40), 0.5)
    views = {view: np.exp(x + 3 * rng.normal(size=40)) for view, x in logs.items()}
    return Simulation(views, _TWO_VIEWS)


def draw_outcome(rng: np.random.Generator) -> Simulation:
    """A view of one column, which correlates with one of the other's four factors."""
    z = rng.normal(size=(300, 4))
    signals = {"a": z @ rng.normal(size=(4, 30)), "b": z[:, :1]}
    return Simulation(_add_noise(rng, signals, 1.0), {"a+b": 1, "a": 3})


def draw_absolute_value(rng: np.random.Generator) -> Simulation:
    """One view sees the shared factor, and the other only its absolute value."""
    z = rng.normal(size=(700, 3))
    inputs = {"a": z[:, :2], "b": np.column_stack([1.5 * abs(z[:, 0]), z[:, 2]])}
    signals = {view: x @ rng.normal(size=(2, 24)) for view, x in inputs.items()}
    return Simulation(_add_noise(rng, signals, 0.3), {"a+b": 1, "a": 1, "b": 1})


def draw_rectified(rng: np.random.Generator) -> Simulation:
    """Each column is a softplus of the factors, as the firing rate of a neuron might be."""
    signals = _draw_signals(rng, _TWO_VIEWS, 700, 40)
    rectified = {view: np.logaddexp(0, 2 * x) - 1 for view, x in signals.items()}
    return Simulation(_add_noise(rng, rectified, 0.15), _TWO_VIEWS)


LINEAR: dict[str, Generator] = {
    "random_blocks": draw_random_blocks,
    "few_rows": draw_few_rows,
    "missing_values": draw_missing_values,
    "counts_and_binary": draw_counts_and_binary,
    "concentrations": draw_concentrations,
    "outcome": draw_outcome,
}
NONLINEAR: dict[str, Generator] = {
    "absolute_value": draw_absolute_value,
    "rectified": draw_rectified,
}


def main() -> None:
    generators = LINEAR | NONLINEAR
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=generators, default=list(generators))
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    args = parser.parse_args()
    for name in args.cases:
        errors = []
        for seed in args.seeds:
            views, structure = generators[name](np.random.default_rng(seed))
            if (blocks := gdrl_jax.fit(views, verbose=False).blocks) != structure:
                errors.append(f"\n  seed {seed}: {blocks}, expected {structure}")
        exact_count = len(args.seeds) - len(errors)
        print(f"{name}: {exact_count} of {len(args.seeds)} exact", *errors, flush=True)


if __name__ == "__main__":
    main()
