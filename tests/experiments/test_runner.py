import json

import pandas as pd
import pytest
from support import load_smoke_config
from support.experiments import CONFIG_NAMES, PNG_SIGNATURE, load_config, load_tiny_config

from gdrl_jax import InputError, experiments, processes
from gdrl_jax.experiments import runner
from gdrl_jax.experiments.results import Results, build_results_table
from gdrl_jax.training.result_cache import run_cached_task


@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_config_loads_and_resolves(name):
    config = load_config(name)
    resolved = runner.resolve_config(config)
    assert resolved.name == name
    assert resolved.data == config.data
    assert "smoke_sizes" in config and "smoke_sizes" not in resolved
    assert runner.EXPERIMENTS[resolved.experiment].list_figures(resolved)

    smoke = runner.resolve_config(load_smoke_config(name))
    assert smoke.fit.hidden == config.smoke_sizes.fit.hidden


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIG_NAMES)
def test_config_runs_at_smoke_size(name, tmp_path):
    results = experiments.run(load_smoke_config(name), tmp_path)
    assert set(pd.read_csv(tmp_path / "results.csv").seed) == {0, 1}
    for figure_name in results.figures:
        assert (tmp_path / f"{figure_name}.png").read_bytes().startswith(PNG_SIGNATURE)


def test_run_writes_outputs_to_new_directory(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    results = experiments.run(load_tiny_config("pbg", method="CCA"))
    (directory,) = (tmp_path / "runs").iterdir()
    printed = capsys.readouterr().out
    assert directory.name.startswith("pbg-") and directory.name in printed
    assert results.text in printed
    rows = pd.read_csv(directory / "results.csv")
    assert ",".join(rows) == "dataset,method,setting,seed,step,block,metric,value"
    assert rows.value.tolist() == pytest.approx(results.rows.value.tolist(), rel=1e-5)
    assert json.loads((directory / "config.json").read_text())["data"]["rows"] == 400
    assert (directory / "graph.png").read_bytes().startswith(PNG_SIGNATURE)
    with pytest.raises(InputError, match="overwrite"):
        experiments.run(load_tiny_config("pbg", method="CCA"), directory)


def test_run_resumes_unfinished_directory(tmp_path, monkeypatch):
    task_results = iter([1.0, 2.0])
    interruptions = [KeyboardInterrupt]

    def run_interrupted_once(config):
        value = run_cached_task(next, task_results)
        if interruptions:
            raise interruptions.pop()
        return Results(build_results_table([{"value": value}]), text="", figures={})

    monkeypatch.chdir(tmp_path)
    experiment = runner.Experiment(run_interrupted_once, list_figures=lambda _: [])
    monkeypatch.setitem(runner.EXPERIMENTS, "recovery", experiment)
    with pytest.raises(KeyboardInterrupt):
        experiments.run(load_smoke_config("pbg"))
    experiments.run(load_smoke_config("pbg"))
    (directory,) = (tmp_path / "runs").iterdir()
    assert pd.read_csv(directory / "results.csv").value.tolist() == [1.0]


def test_run_writes_nothing_on_secondary_process(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "writes", lambda: False)
    results = experiments.run(load_tiny_config("pbg", method="CCA"), tmp_path)
    assert len(results.rows) and not list(tmp_path.iterdir())


def test_run_requires_workdir_when_distributed(monkeypatch):
    monkeypatch.setattr(processes, "is_distributed", lambda: True)
    with pytest.raises(InputError, match="--workdir"):
        experiments.run(load_smoke_config("pbg"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"first_seed": -1}, "first_seed must be"),
        ({"experiment": "recover"}, "'recover'. Choose from"),
    ],
)
def test_run_rejects_invalid_field(overrides, message, tmp_path):
    with pytest.raises(InputError, match=message):
        experiments.run(load_smoke_config("pbg", **overrides), tmp_path / "run")
    assert not list(tmp_path.iterdir())
