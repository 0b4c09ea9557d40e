"""The identification experiment: how well methods recover each factor of a single view."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from gdrl_jax import metrics, synthetic
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.experiments.config_fields import get_seeds, split_names
from gdrl_jax.experiments.estimators import (
    CONTROLS,
    DEFAULT_METHODS,
    SingleViewProblem,
    estimate_with_default,
    estimate_with_variant,
)
from gdrl_jax.experiments.results import Results, build_results_table
from gdrl_jax.fitting.settings import TableSettings
from gdrl_jax.methods import VARIANTS, variational
from gdrl_jax.methods.base import is_weight_sequence
from gdrl_jax.report.score_plots import ScatterPanel, draw_bars, draw_scatter
from gdrl_jax.report.text import describe_methods
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.synthetic.tables import VIEW_NAME
from gdrl_jax.training.result_cache import run_cached_task

_SWEEPABLE_WEIGHTS = ("jacobian", "factor_kl", "noise_kl")
_MAX_SCATTER_PANELS = 2


def base_config(name: str, **overrides: Any) -> ConfigDict:
    """Return the default config of an identification experiment.

    The sizes are those of the dependent-noise paper.

    Args:
        name: The prefix of the default output directory.
        **overrides: Fields to replace. Nested dicts are merged.
    """
    config = ConfigDict(
        {
            "name": name,
            "experiment": "identification",
            "seeds": 10,
            "first_seed": 0,
            "smoke": False,
            "methods": "default,published",
            "data": {
                "case": "mechanisms",
                "factors": (3,),
                "domains": 0,
                "rows": 10_000,
                "test_rows": 10_000,
            },
            "published": {"steps": 10_000, "batch_size": 64, "hidden": 64},
            "sweep": dict.fromkeys(_SWEEPABLE_WEIGHTS, ()),
            "tell_factors": True,
            "fit": dataclasses.asdict(TableSettings(hyper=TableSettings.defaults)),
            "smoke_sizes": {
                "data": {"rows": 400, "test_rows": 200},
                "published": {"steps": 10, "hidden": 8},
                "fit": {"steps": 20, "hidden": 8},
            },
        }
    )
    config.published.hyper = variational.HYPER
    config.update(overrides)
    return config


class Case(NamedTuple):
    """A problem, with the ground truth that is used only for scoring."""

    problem: SingleViewProblem
    true_factors: np.ndarray  # [test rows, factors], the true factors
    oracles: dict[str, np.ndarray]  # reference estimates that use the ground truth, by name


class _MethodEstimates(NamedTuple):
    method: str
    factors: Sequence[np.ndarray | None]  # by case; None if training diverged
    setting_suffix: str = ""  # the swept weight, such as " jacobian=0.1"


def _compute_oracles(
    data_config: ConfigDict, params: Any, sample: synthetic.DomainSample
) -> dict[str, jax.Array]:
    test_rows = slice(data_config.rows, None)
    oracles = {}
    if data_config.domains:
        oracles["domain-label"] = params["mean"][sample.domain[test_rows]]
    if data_config.case == "mechanisms" and data_config.domains:
        factors = sample.factors[VIEW_NAME][test_rows]
        has_sign = np.arange(factors.shape[1]) % 3 == 1  # the other factors act as scales
        oracles["signless-truth"] = jnp.where(has_sign, factors, abs(factors))
    elif data_config.case == "mechanisms":
        test = sample.views[VIEW_NAME][test_rows]
        oracles["ceiling"] = synthetic.mechanisms_posterior_mean(params, test)
    return oracles


def sample_cases(data_config: ConfigDict, factor_count: int, seeds: Sequence[int]) -> list[Case]:
    """Sample one case per seed from the generator that a config's `data` section describes."""
    generator = synthetic.TABLE_CASES[data_config.case](factor_count, data_config.domains)
    row_count = data_config.rows + data_config.test_rows

    @compile_function
    def sample_with_oracles(seed: int) -> tuple[synthetic.DomainSample, dict[str, jax.Array]]:
        mixing_key, rows_key = jax.random.split(jax.random.key(seed))
        params = generator.init(mixing_key)
        sample: Any = generator.sample(params, rows_key, row_count)
        return sample, _compute_oracles(data_config, params, sample)

    cases = []
    for seed in seeds:
        sample, oracles = jax.device_get(sample_with_oracles(seed))
        domain = sample.domain if data_config.domains else None
        x = sample.views[VIEW_NAME]
        problem = SingleViewProblem(seed, x, domain, data_config.rows, factor_count)
        cases.append(Case(problem, problem.split_rows(sample.factors[VIEW_NAME]).test, oracles))
    return cases


def _check_data_fields(data_config: ConfigDict) -> None:
    if data_config.case not in synthetic.TABLE_CASES:
        choices = format_names(synthetic.TABLE_CASES)
        raise InputError(f"data.case is {data_config.case!r}. Choose from {choices}.")
    for factor_count in data_config.factors or [None]:  # None rejects an empty tuple
        check_integer("data.factors", factor_count, minimum=2)
    min_row_count = max(20, 2 * max(data_config.factors), 5 * data_config.domains)
    check_integer("data.rows", data_config.rows, minimum=min_row_count)
    check_integer("data.test_rows", data_config.test_rows, minimum=8)
    if data_config.domains == 1:
        raise InputError("data.domains is 1. Set it to 0 for no domains, or to at least 2.")


def _check_sweep_fields(config: ConfigDict, methods: Sequence[str]) -> None:
    for name, weights in config.sweep.items():
        if not is_weight_sequence(weights):
            raise InputError(
                f"sweep.{name} is {weights}. Set it to nonnegative weights, such as '(0.1,10)'."
            )
        if weights and "published" not in methods:
            raise InputError(f"sweep.{name} needs the method 'published'. Add it to methods.")
        if weights and name == "jacobian" and config.data.domains:
            raise InputError(
                "sweep.jacobian needs data.domains=0: with domains, the method 'published' has no "
                "Jacobian penalty."
            )


def check_config(config: ConfigDict) -> None:
    """Raise an `InputError` that names the first invalid field of `config`, if there is one."""
    methods = split_names(config.methods)
    choices = [*DEFAULT_METHODS, *VARIANTS]
    if unknown := set(methods) - set(choices):
        raise InputError(
            f"methods has {format_names(unknown)}. Choose from {format_names(choices, 20)}."
        )
    _check_data_fields(config.data)
    for name in ("steps", "batch_size", "hidden"):
        check_integer(f"published.{name}", config.published[name])
    _check_sweep_fields(config, methods)


def _iter_variant_estimates(
    config: ConfigDict, method: str, problems: Sequence[SingleViewProblem]
) -> Iterator[_MethodEstimates]:
    """Yield the estimates at the default weights, then for "published" at each swept weight."""
    hyper_overrides: list[dict[str, float]] = [{}]
    if method == "published":
        for name in _SWEEPABLE_WEIGHTS:
            hyper_overrides += [{name: weight} for weight in config.sweep[name]]
    estimates = run_cached_task(
        estimate_with_variant,
        method,
        problems,
        config.data.domains,
        config.published,
        hyper_overrides,
    )
    for hyper, factors in zip(hyper_overrides, estimates, strict=True):
        suffix = "".join(f" {name}={weight:g}" for name, weight in hyper.items())
        yield _MethodEstimates(method, factors, suffix)


def _iter_estimates(config: ConfigDict, cases: Sequence[Case]) -> Iterator[_MethodEstimates]:
    """Yield the estimates of `config.methods`, then of the controls, then of the oracles."""
    problems = [case.problem for case in cases]
    settings = TableSettings(**config.fit.to_dict())
    for method in split_names(config.methods):
        if method in VARIANTS:
            yield from _iter_variant_estimates(config, method, problems)
            continue
        factor_count = problems[0].factor_count
        log_progress(f"Fitting {method} to {len(problems)} tables of {factor_count} factors.")
        factors = [
            run_cached_task(estimate_with_default, method, problem, settings, config.tell_factors)
            for problem in problems
        ]
        yield _MethodEstimates(method, factors)
    for name, control in CONTROLS.items():
        yield _MethodEstimates(name, [control(problem) for problem in problems])
    for name in cases[0].oracles:
        yield _MethodEstimates(name, [case.oracles[name] for case in cases])


def _score_factors(
    estimated: np.ndarray | None, case: Case, is_factor_count_estimated: bool
) -> dict[str, float]:
    if estimated is None or not np.isfinite(estimated).all():
        return {"diverged": 1.0}
    scores = {
        "diverged": 0.0,
        "mcc": float(metrics.mcc(estimated, case.true_factors)),
        "mcc_spearman": float(metrics.mcc(estimated, case.true_factors, ranks=True)),
    }
    test_domain = case.problem.split_domain().test
    if test_domain is not None:
        scores["mcc_within_domains"] = float(
            metrics.mcc(estimated, case.true_factors, domain=test_domain)
        )
    if is_factor_count_estimated:
        scores["found_dim"] = float(estimated.shape[1])
        scores["exact"] = float(estimated.shape[1] == case.problem.factor_count)
    return scores


def run_identification(config: ConfigDict) -> Results:
    """For each factor count and seed, sample a table and score each method on its test rows."""
    check_config(config)
    methods = split_names(config.methods)
    plotted_methods = methods[:_MAX_SCATTER_PANELS]
    domain_suffix = f"-{config.data.domains}-domains" if config.data.domains else ""
    dataset = config.data.case + domain_suffix

    records = []
    panels: dict[str, ScatterPanel] = {}  # by method, for its first seed that did not diverge
    for factor_count in dict.fromkeys(config.data.factors):
        cases = sample_cases(config.data, factor_count, get_seeds(config))
        for method, factors, setting_suffix in _iter_estimates(config, cases):
            setting = f"factors={factor_count}{setting_suffix}"
            is_factor_count_estimated = method in DEFAULT_METHODS and not config.tell_factors
            for case, estimated in zip(cases, factors, strict=True):
                seed = case.problem.seed
                scores = _score_factors(estimated, case, is_factor_count_estimated)
                columns = {"dataset": dataset, "method": method, "setting": setting, "seed": seed}
                for metric, value in scores.items():
                    records.append(columns | {"metric": metric, "value": value})
                if estimated is not None and not scores["diverged"] and method in plotted_methods:
                    panel = ScatterPanel(f"{method}, seed {seed}", estimated, case.true_factors)
                    panels.setdefault(method, panel)
    rows = build_results_table(records)
    figures = {"bars": draw_bars(rows, methods), "scatter": draw_scatter(list(panels.values()))}
    return Results(rows, describe_methods(rows), figures)
