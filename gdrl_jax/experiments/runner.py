"""Running the experiment that a config names, and writing its results."""

import copy
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from flax import traverse_util
from ml_collections import ConfigDict

from gdrl_jax import processes
from gdrl_jax.errors import InputError, check_integer, format_names
from gdrl_jax.experiments import classification, comparison, identification, recovery
from gdrl_jax.experiments.results import Results
from gdrl_jax.io import atomic, serialization
from gdrl_jax.runtime.versions import get_versions
from gdrl_jax.training import checkpoints
from gdrl_jax.training.devices import Devices

_RUNS_DIRECTORY = Path("runs")
_FIGURE_DPI = 150


class Experiment(NamedTuple):
    """A kind of experiment. It declares its outputs, so that they are checked before training."""

    run: Callable[[ConfigDict], Results]
    list_figures: Callable[[ConfigDict], Sequence[str]]
    saves_model: bool = False


EXPERIMENTS = {
    "recovery": Experiment(recovery.run_recovery, lambda _: ["graph"]),
    "identification": Experiment(identification.run_identification, lambda _: ["bars", "scatter"]),
    "comparison": Experiment(comparison.run_comparison, comparison.list_figures),
    "classification": Experiment(
        classification.run_classification, lambda _: ["bars"], saves_model=True
    ),
}


def resolve_config(config: ConfigDict) -> ConfigDict:
    """Return a validated copy of `config`, with `smoke_sizes` applied if `config.smoke` is set."""
    resolved = copy.deepcopy(config).unlock()
    if resolved.smoke:
        resolved.update(resolved.smoke_sizes)
    del resolved.smoke_sizes
    check_integer("seeds", resolved.seeds)
    check_integer("first_seed", resolved.first_seed, minimum=0, maximum=2**31 - resolved.seeds)
    if resolved.experiment not in EXPERIMENTS:
        choices = format_names(EXPERIMENTS, 20)
        raise InputError(f"experiment is {resolved.experiment!r}. Choose from {choices}.")
    return resolved


def _select_output_directory(name: str, settings: Mapping[str, Any]) -> Path:
    """Return the directory of the latest unfinished run with these `settings`, or a new one."""
    if processes.is_distributed():
        raise InputError("A run in several processes needs a --workdir that all of them can read.")
    checkpoint_paths = _RUNS_DIRECTORY.glob(f"*/{checkpoints.CHECKPOINT_DIRECTORY}")
    for checkpoint_path in sorted(checkpoint_paths, reverse=True):
        directory = checkpoint_path.parent
        if directory.name.startswith(f"{name}-") and checkpoints.can_resume(directory, settings):
            return directory
    # The random suffix separates runs that start in the same second, as in a job array.
    return _RUNS_DIRECTORY / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def _list_output_names(experiment: Experiment, config: ConfigDict) -> list[str]:
    figure_files = [f"{name}.png" for name in experiment.list_figures(config)]
    model_directories = ["model"] if experiment.saves_model else []
    return ["results.csv", *figure_files, *model_directories, "config.json"]


def _write_results(results: Results, config: ConfigDict, directory: Path) -> None:
    results.rows.to_csv(directory / "results.csv", index=False, float_format="%.6g")
    for name, figure in results.figures.items():
        figure.savefig(directory / f"{name}.png", dpi=_FIGURE_DPI)
    if results.model is not None:
        results.model.save(directory / "model")
    environment = {"devices": Devices.select().get_names(), "versions": get_versions()}
    serialization.write_json(directory / "config.json", config.to_dict() | environment)


def run(config: ConfigDict, workdir: str | Path | None = None, overwrite: bool = False) -> Results:
    """Run an experiment, print its summary, and write `results.csv`, figures and `config.json`.

    Args:
        config: A config from `configs/`. Its field `experiment` is a key of `EXPERIMENTS`.
        workdir: The output directory. By default it is that of the latest unfinished run of
            `config` under `runs/`, which is then resumed, or else a new one there.
        overwrite: Whether to replace earlier results in `workdir`.

    Returns:
        The results table, the summary and the figures.
    """
    config = resolve_config(config)
    experiment = EXPERIMENTS[config.experiment]
    output_names = _list_output_names(experiment, config)
    settings = traverse_util.flatten_dict(config.to_dict(), sep=".")
    output_directory = Path(workdir) if workdir else _select_output_directory(config.name, settings)
    if processes.writes():
        atomic.check_output_directory(output_directory, output_names, overwrite)
    with checkpoints.resumable(output_directory, settings, overwrite):
        results = experiment.run(config)
        if not processes.writes():
            return results
        print(f"\n{results.text}\n")
        with atomic.write_directory(output_directory, output_names, overwrite) as staging_directory:
            _write_results(results, config, staging_directory)
    print(f"Wrote {', '.join(output_names)} in {output_directory}")
    return results
