"""Estimators of a single view's factors: controls, the default and the published methods.

None receives a true factor. Each is fitted on a problem's training rows, and returns the
`[test rows, factors]` estimates for its test rows.
"""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict
from scipy.stats import rankdata

from gdrl_jax.batch import Batch
from gdrl_jax.errors import DivergedError
from gdrl_jax.fitting.fit import fit
from gdrl_jax.fitting.settings import TableSettings
from gdrl_jax.linalg.ica import fit_fast_ica
from gdrl_jax.methods import VARIANTS, Method
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.synthetic.tables import VIEW_NAME
from gdrl_jax.training import from_rows, model_keys
from gdrl_jax.training.trainer_cache import get_trainer

_CHUNK_STEPS = 500


class TrainTestSplit[T](NamedTuple):
    """Values of the training rows and of the test rows."""

    training: T
    test: T


class SingleViewProblem(NamedTuple):
    """One seed's table. The training rows come first, and the remaining rows are scored."""

    seed: int
    x: np.ndarray  # [rows, columns]
    domain: np.ndarray | None  # [rows]
    training_row_count: int
    factor_count: int

    def split_rows(self, values: np.ndarray) -> TrainTestSplit[np.ndarray]:
        """Split `[rows, ...]` values into the training rows and the test rows."""
        return TrainTestSplit(values[: self.training_row_count], values[self.training_row_count :])

    def split_domain(self) -> TrainTestSplit[Any]:
        """Split the `[rows]` domain labels. Both parts are None if the problem has no domains."""
        if self.domain is None:
            return TrainTestSplit(None, None)
        return self.split_rows(self.domain)

    def standardize(self) -> TrainTestSplit[np.ndarray]:
        """Split `x`, standardized by the mean and standard deviation of the training rows."""
        training = self.split_rows(self.x).training
        return self.split_rows((self.x - training.mean(0)) / training.std(0))


def _get_raw_columns(problem: SingleViewProblem) -> np.ndarray:
    return problem.split_rows(problem.x).test


def _rank_magnitudes(problem: SingleViewProblem) -> np.ndarray:
    return rankdata(np.abs(_get_raw_columns(problem)), axis=0)


def _estimate_with_fast_ica(problem: SingleViewProblem) -> np.ndarray:
    training, test = problem.standardize()
    return test @ fit_fast_ica(training, problem.factor_count)


def _estimate_with_varimax(problem: SingleViewProblem) -> np.ndarray:
    from sklearn.decomposition import FactorAnalysis  # deferred: the import is slow

    training, test = problem.standardize()
    return FactorAnalysis(problem.factor_count, rotation="varimax").fit(training).transform(test)


CONTROLS: dict[str, Callable[[SingleViewProblem], np.ndarray]] = {
    "raw-columns": _get_raw_columns,
    "magnitude-ranks": _rank_magnitudes,
    "FastICA": _estimate_with_fast_ica,
    "varimax": _estimate_with_varimax,
}
DEFAULT_METHODS = ("default", "default-no-penalty", "default-constant-noise", "default-no-domains")


def estimate_with_default(
    method_name: str,
    problem: SingleViewProblem,
    settings: TableSettings,
    is_factor_count_given: bool,
) -> np.ndarray | None:
    """Estimate factors with `gdrl_jax.fit`, or with one of its ablations.

    Args:
        method_name: One of `DEFAULT_METHODS`.
        problem: The table.
        settings: The settings before any ablation.
        is_factor_count_given: Whether the fit receives the true number of factors.

    Returns:
        `[test rows, factors]`, or None if training diverged.
    """
    match method_name:
        case "default-no-penalty":
            settings = dataclasses.replace(settings, hyper={**settings.hyper, "sparsity": 0.0})
        case "default-constant-noise":
            settings = dataclasses.replace(settings, dependent_noise=False)
        case "default-no-domains":
            problem = problem._replace(domain=None)
    x, domain = problem.split_rows(problem.x), problem.split_domain()
    try:
        model = fit(
            {VIEW_NAME: x.training},
            seed=problem.seed,
            factors=problem.factor_count if is_factor_count_given else None,
            domain=domain.training,
            settings=settings,
            verbose=False,
        )
    except DivergedError as error:
        log_progress(str(error))
        return None
    return model.factors({VIEW_NAME: x.test}, domain.test).to_numpy()


def _stack_nearest_neighbors(x: np.ndarray) -> np.ndarray:
    """Return `[rows, 2, columns]`. SlowVAE needs pairs, and these rows have no temporal order."""
    from sklearn.neighbors import NearestNeighbors  # deferred: the import is slow

    neighbor_indices = NearestNeighbors(n_neighbors=1).fit(x).kneighbors(return_distance=False)
    return np.stack([x, x[neighbor_indices[:, 0]]], 1)


def _build_batches(method_name: str, problem: SingleViewProblem) -> TrainTestSplit[Batch]:
    training, test = problem.standardize()
    if method_name == "SlowVAE":
        training = _stack_nearest_neighbors(training)
    domain = problem.split_domain()
    return TrainTestSplit(
        Batch.of({VIEW_NAME: training}, domain=domain.training),
        Batch.of({VIEW_NAME: test}, domain=domain.test),
    )


def _build_variant(
    method_name: str,
    column_count: int,
    factor_count: int,
    domain_count: int,
    hidden: int,
    hyper: tuple[tuple[str, float], ...],
) -> Method:
    return VARIANTS[method_name](
        column_count, factor_count, domains=domain_count, hidden=hidden, hyper=dict(hyper)
    )


def estimate_with_variant(
    method_name: str,
    problems: Sequence[SingleViewProblem],
    domain_count: int,
    settings: ConfigDict,
    hyper_overrides: Sequence[Mapping[str, float]],
) -> list[list[np.ndarray | None]]:
    """Train a published method on every problem with every override, all under one `vmap`.

    Args:
        method_name: A key of `VARIANTS`.
        problems: Tables of one shape.
        domain_count: The number of domains, or 0.
        settings: The config's `published` section.
        hyper_overrides: Changes to `settings.hyper`, each trained separately.

    Returns:
        By override, then by problem: `[test rows, factors]`, or None if that run diverged.
    """
    method_arguments = (
        method_name,
        problems[0].x.shape[1],
        problems[0].factor_count,
        domain_count,
        settings.hidden,
        tuple(settings.hyper.items()),
    )
    trainer = get_trainer(
        _build_variant, method_arguments, settings.steps, settings.batch_size, chunk=_CHUNK_STEPS
    )
    method = trainer.method

    batches = [_build_batches(method_name, problem) for problem in problems] * len(hyper_overrides)
    training, test = jax.tree.map(lambda *leaves: np.stack(leaves), *batches)
    seeds = np.tile([problem.seed for problem in problems], len(hyper_overrides))
    sweep = {
        name: np.repeat([hyper.get(name, default) for hyper in hyper_overrides], len(problems))
        for name, default in method.hyper.items()
    }
    estimates: list[np.ndarray | None] = [None] * len(seeds)
    source = from_rows(training, per_seed=True)
    try:
        state = trainer.train(source, model_keys(seeds), sweep=sweep, label=method_name)
    except DivergedError as error:
        log_progress(str(error))
    else:
        latents = np.asarray(compile_function(jax.vmap(method.encode))(state.params, test))
        for run_index in state.finite:
            estimates[run_index] = latents[run_index]
    return list(map(list, itertools.batched(estimates, len(problems), strict=True)))
