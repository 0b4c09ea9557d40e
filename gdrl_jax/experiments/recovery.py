"""The recovery experiment: how often one method estimates a known block structure exactly."""

from collections import Counter

from ml_collections import ConfigDict

from gdrl_jax.errors import DivergedError, InputError, format_names
from gdrl_jax.experiments.results import Results, build_results_table
from gdrl_jax.experiments.views.cases import build_generator, iter_seed_groups
from gdrl_jax.experiments.views.estimators import METHODS, MethodSettings, estimate_blocks
from gdrl_jax.experiments.views.scores import score_blocks
from gdrl_jax.report.structure_plots import StructurePanel, draw_structures
from gdrl_jax.report.text import describe_recovery

_MAX_DRAWN_STRUCTURES = 3


def run_recovery(config: ConfigDict) -> Results:
    """For each seed, sample mixing functions and rows, fit `config.method`, and score test rows."""
    method = config.get("method", "default")
    if method not in METHODS:
        raise InputError(f"method is {method!r}. Choose from {format_names(METHODS, 9)}.")
    generator = build_generator(config.data.case, config.data)
    settings = MethodSettings.from_config(config)
    run_columns = {"dataset": config.data.case, "method": method, "setting": config.data.structure}

    records = []
    structure_counts: Counter[tuple[tuple[str, int], ...]] = Counter()
    for problems, true_factors in iter_seed_groups(generator, config):
        estimate = estimate_blocks(method, problems, generator.structure, settings)
        for problem, estimated, true in zip(problems, estimate.factors, true_factors, strict=True):
            seed_columns = run_columns | {"seed": problem.seed}
            records += [seed_columns | record for record in score_blocks(estimated, true)]
            if estimated is not None:
                block_dims = tuple((block, x.shape[1]) for block, x in estimated.items())
                structure_counts[block_dims] += 1
    if not structure_counts:
        raise DivergedError(f"All {config.seeds} seeds diverged.")

    is_structure_given = method != "default"
    if is_structure_given:
        panels = [StructurePanel(f"True, and given to {method}", generator.structure)]
    else:
        panels = [StructurePanel("True", generator.structure)]
        for block_dims, seed_count in structure_counts.most_common(_MAX_DRAWN_STRUCTURES):
            title = f"Found in {seed_count} of {config.seeds} seeds"
            panels.append(StructurePanel(title, dict(block_dims)))
    rows = build_results_table(records)
    figures = {"graph": draw_structures(panels, generator.structure)}
    return Results(rows, describe_recovery(rows, is_structure_given), figures)
