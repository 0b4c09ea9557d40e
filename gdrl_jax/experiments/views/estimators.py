"""Estimators of blocks: the default, the two published algorithms, and CCA as a control.

None receives a true factor. Each is fitted on a problem's training rows and encodes its test rows.
All except the default are given a structure.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from ml_collections import ConfigDict

from gdrl_jax.batch import Views
from gdrl_jax.errors import DivergedError
from gdrl_jax.experiments.results import Record
from gdrl_jax.experiments.views.cases import MultiViewProblem
from gdrl_jax.fitting.fit import fit
from gdrl_jax.fitting.settings import AutoencoderSettings, Settings
from gdrl_jax.intersections.autoencoders import Autoencoders, train_autoencoders
from gdrl_jax.intersections.cca import fit_cca_intersection
from gdrl_jax.intersections.plan import PART_BLOCKS, Dims, Intersection, Part, run_plan
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.structure import Structure, format_structure
from gdrl_jax.training.result_cache import run_cached_task

METHODS = ("default", "AE", "AE+CLUB", "iterative", "CCA")


class MethodSettings(NamedTuple):
    """The settings of the default method and of the published methods."""

    fit: Settings
    published: AutoencoderSettings

    @classmethod
    def from_config(cls, config: ConfigDict) -> MethodSettings:
        """Validate and convert the config's sections `fit` and, if it has one, `published`."""
        published = AutoencoderSettings(**config.get("published", ConfigDict()).to_dict())
        return cls(Settings(**config.fit.to_dict()), published)


class BlockEstimate(NamedTuple):
    """The output of one method on several problems.

    Attributes:
        factors: For each problem, the `[test rows, dim]` factors by block, or None if it diverged.
        models: The trained models, if the method is an autoencoder.
        parts: For each problem, every part that the iterative algorithm produces.
        history: The records of an autoencoder's evaluations during training.
    """

    factors: Sequence[Views | None]
    models: Autoencoders | None = None
    parts: Sequence[dict[Part, np.ndarray]] = ()
    history: Sequence[Record] = ()


EvaluationCallback = Callable[[BlockEstimate], list[Record]]


def _estimate_with_default(problem: MultiViewProblem, settings: Settings) -> Views | None:
    log_progress(f"Seed {problem.seed}")
    try:
        return fit(problem.training, seed=problem.seed, settings=settings).transform(problem.test)
    except DivergedError as error:
        log_progress(str(error))
        return None


def _estimate_with_autoencoders(
    method: str,
    problems: Sequence[MultiViewProblem],
    structure: Structure,
    settings: AutoencoderSettings,
    evaluate: EvaluationCallback | None = None,
    evaluation_count: int = 1,
) -> BlockEstimate:
    def encode_test_rows(models: Autoencoders) -> BlockEstimate:
        factors = [models.encode(index, problem.test) for index, problem in enumerate(problems)]
        return BlockEstimate(factors, models)

    try:
        result = train_autoencoders(
            [problem.training for problem in problems],
            structure,
            [problem.seed for problem in problems],
            settings,
            with_club=method == "AE+CLUB",
            label=f"{method} {format_structure(structure)}",
            evaluate=(lambda models: evaluate(encode_test_rows(models))) if evaluate else None,
            evaluation_count=evaluation_count,
        )
    except DivergedError as error:
        log_progress(str(error))
        return BlockEstimate([None] * len(problems))
    return encode_test_rows(result.models)._replace(history=result.history)


def _fit_autoencoder_intersections(
    x: np.ndarray,
    y: np.ndarray,
    dims: Dims,
    training_row_count: int,
    seeds: Sequence[int],
    settings: AutoencoderSettings,
) -> Intersection[np.ndarray]:
    """Apply AE+CLUB as the basis model to `[seeds, rows, columns]` arrays.

    The parts of a seed are NaN if it diverged in this step or in an earlier one.
    """
    structure = dict(zip(PART_BLOCKS, dims, strict=True))
    parts = {
        block: np.full((*x.shape[:2], dim), np.nan, np.float32) for block, dim in structure.items()
    }
    is_finite = np.isfinite(x).all((1, 2)) & np.isfinite(y).all((1, 2))
    finite_indices = np.flatnonzero(is_finite).tolist()
    problems = []
    for index in finite_indices:
        views = {"x": x[index], "y": y[index]}
        training = {name: values[:training_row_count] for name, values in views.items()}
        problems.append(MultiViewProblem(seeds[index], training, test=views))
    if problems:
        estimate = _estimate_with_autoencoders("AE+CLUB", problems, structure, settings)
        for index, factors in zip(finite_indices, estimate.factors, strict=True):
            for block, values in (factors or {}).items():
                parts[block][index] = values
    return Intersection(*parts.values())


def _count_training_rows(problem: MultiViewProblem) -> int:
    return len(next(iter(problem.training.values())))


def _concatenate_rows(problem: MultiViewProblem) -> Views:
    """Append the test rows to the training rows, so that each step of a plan encodes both."""
    return {view: np.vstack([x, problem.test[view]]) for view, x in problem.training.items()}


def _select_blocks(parts: dict[Part, np.ndarray], structure: Structure) -> Views | None:
    """Return the parts that are single blocks, or None if any part is not finite."""
    if not all(np.isfinite(values).all() for values in parts.values()):
        return None
    return {block: parts[(block,)] for block in structure}


def _estimate_with_cca(problem: MultiViewProblem, structure: Structure) -> Views | None:
    training_row_count = _count_training_rows(problem)
    basis = partial(fit_cca_intersection, training_row_count=training_row_count)
    parts = run_plan(_concatenate_rows(problem), structure, basis)
    test_parts = {part: values[training_row_count:] for part, values in parts.items()}
    return _select_blocks(test_parts, structure)


def _estimate_iteratively(
    problems: Sequence[MultiViewProblem], structure: Structure, settings: AutoencoderSettings
) -> BlockEstimate:
    """Run the iterative algorithm with AE+CLUB as the basis model, on all seeds at once."""
    training_row_count = _count_training_rows(problems[0])
    datasets = [_concatenate_rows(problem) for problem in problems]
    stacked_views = {view: np.stack([views[view] for views in datasets]) for view in datasets[0]}
    basis = partial(
        _fit_autoencoder_intersections,
        training_row_count=training_row_count,
        seeds=[problem.seed for problem in problems],
        settings=settings,
    )
    stacked_parts = run_plan(stacked_views, structure, basis)
    test_parts = [
        {part: values[index, training_row_count:] for part, values in stacked_parts.items()}
        for index in range(len(problems))
    ]
    factors = [_select_blocks(parts, structure) for parts in test_parts]
    return BlockEstimate(factors, parts=test_parts)


def estimate_blocks(
    method: str,
    problems: Sequence[MultiViewProblem],
    structure: Structure,
    settings: MethodSettings,
    evaluate: EvaluationCallback | None = None,
    evaluation_count: int = 1,
) -> BlockEstimate:
    """Fit a method to each problem, and encode the test rows.

    Args:
        method: One of `METHODS`.
        problems: Data sets of one shape.
        structure: The block dimensions. The method "default" ignores them.
        settings: The settings of all methods.
        evaluate: For "AE" and "AE+CLUB", a callback that scores the estimate during training.
        evaluation_count: The number of evenly spaced steps at which `evaluate` is called.

    Returns:
        The factors of each problem's test rows, and any other outputs of the method.
    """
    match method:
        case "default":
            estimate_problem = partial(_estimate_with_default, settings=settings.fit)
            factors = [run_cached_task(estimate_problem, problem) for problem in problems]
            return BlockEstimate(factors)
        case "CCA":
            return BlockEstimate([_estimate_with_cca(problem, structure) for problem in problems])
        case "iterative":
            return _estimate_iteratively(problems, structure, settings.published)
        case _:
            return _estimate_with_autoencoders(
                method, problems, structure, settings.published, evaluate, evaluation_count
            )
