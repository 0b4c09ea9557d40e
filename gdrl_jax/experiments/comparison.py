"""The minimality paper's experiments: several methods, at several dimensions, on the same views."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from gdrl_jax import metrics
from gdrl_jax.batch import Views
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.experiments.config_fields import split_names
from gdrl_jax.experiments.results import Record, Results, build_results_table
from gdrl_jax.experiments.views import interpolation, scores
from gdrl_jax.experiments.views.cases import (
    IMAGE_CASE,
    SeedGroup,
    build_generator,
    iter_seed_groups,
)
from gdrl_jax.experiments.views.estimators import (
    METHODS,
    BlockEstimate,
    MethodSettings,
    estimate_blocks,
)
from gdrl_jax.fitting.settings import AutoencoderSettings, Settings
from gdrl_jax.intersections.plan import build_plan
from gdrl_jax.report import comparison_plots, image_plots
from gdrl_jax.report.image_plots import InterpolationPanel
from gdrl_jax.report.plan_plots import draw_plans
from gdrl_jax.report.text import NO_DIMS, TRUE_DIMS, describe_comparison
from gdrl_jax.runtime.progress import log_progress
from gdrl_jax.structure import Structure
from gdrl_jax.training.result_cache import run_cached_task

_CHECKPOINT_ROW_COUNT = 4000  # the test rows that are scored at each checkpoint
_PAPER_SIZES = {
    "data": {"rows": 100_000, "test_rows": 20_000},
    "published": {"hidden": 512, "critic_hidden": 512},
    "mlp_scorer": {"hidden": 1024},
}


def base_config(name: str, sizes: str = "", **overrides: Any) -> ConfigDict:
    """Return the default config of a comparison experiment.

    Args:
        name: The prefix of the default output directory.
        sizes: `"paper"` for the paper's network widths and row counts, or empty.
        **overrides: Fields to replace. Nested dicts are merged.
    """
    if sizes not in ("", "paper"):
        # A KeyError, because ml_collections would wrap a ValueError in a traceback.
        raise KeyError(f"The config's argument is {sizes!r}. Pass 'paper', or no argument.")
    published = AutoencoderSettings(restarts=1, hyper=AutoencoderSettings.defaults)
    config = ConfigDict(
        {
            "name": name,
            "experiment": "comparison",
            "seeds": 5,
            "first_seed": 0,
            "smoke": False,
            "methods": "AE+CLUB,default,CCA",
            "resized": "a+b",  # the blocks whose dimension AE+CLUB:7 sets to 7, or "all"
            "figures": "blocks",
            "checkpoints": 10,
            "data": {
                "case": "blocks",
                "structure": "",
                "rows": 100_000,
                "test_rows": 20_000,
                "width": 10,
                "gain": 1.0,
                "noise": 0.0,
            },
            "published": dataclasses.asdict(published),
            "fit": dataclasses.asdict(Settings(hyper=Settings.defaults)),
            "mlp_scorer": {"seeds": 0, "hidden": 128, "epochs": 500},
            "smoke_sizes": {
                "checkpoints": 2,
                "data": {"rows": 400, "test_rows": 200},
                "published": {"steps": 20, "hidden": 8, "critic_hidden": 8},
                "fit": {"restarts": 2, "steps": 100, "batch_size": 64, "hidden": 16},
                "mlp_scorer": {"hidden": 8, "epochs": 2},
            },
        }
    )
    config.update(overrides)
    if sizes == "paper":
        config.update(_PAPER_SIZES)
    return config


class Trial(NamedTuple):
    """One entry of `config.methods`."""

    method: str
    setting: str  # the value of the column `setting`, such as "dim=7"
    structure: Structure  # the block dimensions that the method is given


class _TrialResult(NamedTuple):
    records: list[Record]
    panel: InterpolationPanel | None


def _parse_trial(entry: str, resized_blocks: Sequence[str], true_structure: Structure) -> Trial:
    method, colon, dim_text = entry.partition(":")
    if method not in METHODS:
        raise InputError(f"methods has {method!r}. Choose from {format_names(METHODS, 9)}.")
    if not colon:
        return Trial(method, NO_DIMS if method == "default" else TRUE_DIMS, true_structure)
    if method == "default" or not dim_text.isdecimal() or not int(dim_text):
        raise InputError(
            f"methods has {entry!r}. The suffix must be a positive dimension, on a method other "
            "than 'default', as in AE:7."
        )
    if unknown := set(resized_blocks) - true_structure.keys():
        raise InputError(
            f"resized has {format_names(unknown)}, but the blocks are "
            f"{format_names(true_structure, 20)}."
        )
    dim = int(dim_text)
    return Trial(method, f"dim={dim}", true_structure | dict.fromkeys(resized_blocks, dim))


def parse_trials(config: ConfigDict, true_structure: Structure) -> list[Trial]:
    """Parse `config.methods`, in which `AE:7` sets the blocks `config.resized` to dimension 7."""
    resized = list(true_structure) if config.resized == "all" else split_names(config.resized)
    return [_parse_trial(entry, resized, true_structure) for entry in split_names(config.methods)]


def list_figures(config: ConfigDict) -> list[str]:
    """Return the names in `config.figures`, after checking that the run produces their data."""
    methods = [entry.partition(":")[0] for entry in split_names(config.methods)]
    image_requirement = None if config.data.case == IMAGE_CASE else f"data.case={IMAGE_CASE}"
    unmet_requirements = {
        "blocks": None,
        "curves": None if config.checkpoints > 0 else "checkpoints > 0",
        "dimension": None if ":" in config.methods else "a method with a dimension, as in AE:4",
        "cuts": None if "iterative" in methods else "the method 'iterative'",
        "examples": image_requirement,
        "interpolation": image_requirement,
    }
    names = split_names(config.figures)
    for name in names:
        if name not in unmet_requirements:
            choices = format_names(unmet_requirements, 9)
            raise InputError(f"figures has {name!r}. Choose from {choices}.")
        if requirement := unmet_requirements[name]:
            raise InputError(
                f"The figure {name!r} needs {requirement}. Set that, or remove it from figures."
            )
    return names


def _check_scoring_fields(config: ConfigDict) -> None:
    check_integer("checkpoints", config.checkpoints, minimum=0)
    check_integer("mlp_scorer.seeds", config.mlp_scorer.seeds, minimum=0)
    check_integer("mlp_scorer.hidden", config.mlp_scorer.hidden)
    check_integer("mlp_scorer.epochs", config.mlp_scorer.epochs)


def _score_checkpoint(group: SeedGroup, estimate: BlockEstimate) -> list[Record]:
    """Score autoencoders during training, on the first test rows."""
    assert estimate.models is not None
    records = []
    for problem, estimated, true in zip(
        group.problems, estimate.factors, group.true_factors, strict=True
    ):
        if estimated is None:
            continue
        estimated, true = jax.tree.map(lambda x: x[:_CHECKPOINT_ROW_COUNT], (estimated, true))
        columns = {"step": estimate.models.state.step, "seed": problem.seed}
        records += [record | columns for record in scores.score_equivalence(estimated, true)]
        records += [record | columns for record in scores.score_independence(estimated)]
    return records


def _score_final_estimate(
    config: ConfigDict, group: SeedGroup, estimate: BlockEstimate, index: int
) -> Iterator[Record]:
    """Score the problem at `index`. The first `mlp_scorer.seeds` seeds also get the MLP scorer."""
    estimated, true = estimate.factors[index], group.true_factors[index]
    yield from scores.score_blocks(estimated, true)
    if estimated is None:
        return
    if estimate.parts:
        yield from scores.score_parts(estimate.parts[index], true)
    mlp = config.mlp_scorer
    if group.problems[index].seed < config.first_seed + mlp.seeds:
        scorer = partial(metrics.mlp_r2, hidden=mlp.hidden, epochs=mlp.epochs)
        yield from scores.score_equivalence(estimated, true, "equivalence_mlp", scorer)


def _build_interpolation_panel(
    trial: Trial, group: SeedGroup, estimate: BlockEstimate
) -> InterpolationPanel | None:
    """Interpolate with the first autoencoder that did not diverge, if there is one."""
    for index, factors in enumerate(estimate.factors):
        if estimate.models and factors is not None:
            title = f"{trial.method}, {trial.setting}, seed {group.problems[index].seed}"
            frames = interpolation.interpolate_blocks(estimate.models, index)
            return InterpolationPanel(title, frames)
    return None


def _run_trial(
    config: ConfigDict, settings: MethodSettings, trial: Trial, group: SeedGroup
) -> _TrialResult:
    figure_names = split_names(config.figures)
    evaluate = partial(_score_checkpoint, group) if "curves" in figure_names else None
    estimate = estimate_blocks(
        trial.method, group.problems, trial.structure, settings, evaluate, config.checkpoints
    )
    records = list(estimate.history)
    for index, problem in enumerate(group.problems):
        final_records = _score_final_estimate(config, group, estimate, index)
        records += [record | {"seed": problem.seed} for record in final_records]
    needs_panel = "interpolation" in figure_names
    panel = _build_interpolation_panel(trial, group, estimate) if needs_panel else None
    return _TrialResult(records, panel)


def run_comparison(config: ConfigDict) -> Results:
    """Fit each method for each case and seed, and score it on test rows."""
    # Every field is validated before any training starts.
    cases = split_names(config.data.case)
    generators = {case: build_generator(case, config.data) for case in cases}
    trials = {case: parse_trials(config, generators[case].structure) for case in cases}
    figure_names = list_figures(config)
    settings = MethodSettings.from_config(config)
    _check_scoring_fields(config)
    plans = {case: build_plan(generators[case].structure) for case in cases}

    records = []
    example_views: Views = {}
    panels: dict[tuple[str, str], InterpolationPanel] = {}  # by method and setting
    for case in cases:
        for group in iter_seed_groups(generators[case], config):
            example_views = example_views or group.problems[0].test
            for trial in trials[case]:
                log_progress(f"{case}: {trial.method}, {trial.setting}")
                # The result cache restores named tuples as lists.
                trial_records, panel = run_cached_task(_run_trial, config, settings, trial, group)
                columns = {"dataset": case, "method": trial.method, "setting": trial.setting}
                records += [record | columns for record in trial_records]
                if panel:
                    panels.setdefault((trial.method, trial.setting), InterpolationPanel(*panel))

    rows = build_results_table(records)
    draw_functions = {
        "blocks": lambda: comparison_plots.draw_blocks(rows),
        "curves": lambda: comparison_plots.draw_curves(rows),
        "dimension": lambda: comparison_plots.draw_dimensions(rows),
        "cuts": lambda: draw_plans(rows, plans),
        "examples": lambda: image_plots.draw_examples(interpolation.reshape_images(example_views)),
        "interpolation": lambda: image_plots.draw_interpolations(list(panels.values())),
    }
    figures = {name: draw_functions[name]() for name in figure_names}
    return Results(rows, describe_comparison(rows), figures)
