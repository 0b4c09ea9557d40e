"""Interruption and resumption of `gdrl fit` and of experiments."""

import itertools
import math
import os
import signal
import subprocess
import sys
import time

import pytest
from support import ROOT, load_smoke_config, run_python
from support.training import send_signal_after

import gdrl_jax
from gdrl_jax import experiments
from gdrl_jax.cli import main
from gdrl_jax.io import atomic
from gdrl_jax.training.checkpoints import CHECKPOINT_DIRECTORY


@pytest.fixture
def csv_files(frames, tmp_path, monkeypatch):
    """Write 1,000 rows of each view to `tmp_path`, and make it the working directory."""
    monkeypatch.chdir(tmp_path)
    for name, frame in frames.items():
        frame[:1000].to_csv(f"{name}.csv")


def read_run_files(directory):
    names = "factors.csv", "factors_uncertainty.csv", "loadings.csv", "summary.json"
    assert {path.name for path in directory.iterdir()} == {*names, "model", "report.html"}
    return [(directory / name).read_bytes() for name in names]


def test_save_is_rejected_while_another_process_writes(tmp_path):
    script = "import sys, gdrl_jax; gdrl_jax.load(sys.argv[1]).save(sys.argv[2])"
    model_directory = next((ROOT / "tests/format1").rglob("model.json")).parent
    with atomic.write_directory(tmp_path, ["model.json"], False) as staging_directory:
        second_writer = run_python("-c", script, model_directory, tmp_path)
        assert "Another run has locked" in second_writer.stderr
        (staging_directory / "model.json").write_text("{}")
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


@pytest.mark.slow
def test_fit_locks_directory_and_resumes_exactly_after_sigkill(csv_files, tmp_path, capsys):
    args = ["fit", "rna.csv", "protein.csv", "--out"]
    env = os.environ | {"GDRL_CHECKPOINT_SECONDS": "0", "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-m", "gdrl_jax", *args, "run"], env=env) as first_run:
        while not any((tmp_path / "run" / CHECKPOINT_DIRECTORY).glob("[2-9]/model.json")):
            assert first_run.poll() is None
            time.sleep(0.02)
        first_run.send_signal(signal.SIGSTOP)
        second_status = main([*args, "run"])
        first_run.kill()
    assert second_status == 2
    assert "Another run has locked run" in capsys.readouterr().err
    assert main([*args, "run"]) == 0
    assert "resumed at step" in capsys.readouterr().err
    assert main([*args, "uninterrupted"]) == 0
    assert read_run_files(tmp_path / "run") == read_run_files(tmp_path / "uninterrupted")


@pytest.mark.slow
@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_fit_saves_on_signal_and_rejects_changed_inputs(
    csv_files, frames, tmp_path, monkeypatch, capsys, signal_number, status
):
    args = ["fit", "rna.csv", "--factors=3", "--out=run"]
    send_signal_after(monkeypatch, 7, signal_number)
    assert main(args) == status
    assert "Run the same command" in capsys.readouterr().err
    assert main([*args, "--seed=1"]) == 2
    assert "seed was 0 and is 1" in capsys.readouterr().err
    frames["rna"][1:1000].to_csv("other.csv")
    assert main(["fit", "rna=other.csv", *args[2:]]) == 2
    assert "different data: the checksum of view 'rna' was" in capsys.readouterr().err
    assert main(args) == 0
    assert "resumed at step" in capsys.readouterr().err
    assert main([*args, "--out=uninterrupted"]) == 0
    assert read_run_files(tmp_path / "run") == read_run_files(tmp_path / "uninterrupted")


@pytest.mark.slow
@pytest.mark.parametrize("max_file_bytes", [2000, 60_000])
def test_fit_leaves_no_partial_result_on_full_disk(csv_files, tmp_path, max_file_bytes):
    script = f"""
import resource, sys
from gdrl_jax import cli
sys.dont_write_bytecode = True
resource.setrlimit(resource.RLIMIT_FSIZE, ({max_file_bytes}, {max_file_bytes}))
cli.as_process()
"""
    args = ["fit", "rna.csv", "--factors=3", "--out=run"]
    # The size limit would leave truncated entries in the compilation cache that all tests share.
    env = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    result = run_python("-c", script, *args, cwd=tmp_path, env=env)
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    assert "File too large" in result.stderr.splitlines()[-1]
    assert {path.name for path in tmp_path.glob("run/*")} <= {CHECKPOINT_DIRECTORY}
    assert main(args) == 0
    assert gdrl_jax.load("run").blocks == {"rna": 3}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config_name", "overrides"),
    [
        ("pbg", {}),
        ("dependent_noise", {"methods": "default,published"}),
        ("minimality", {"methods": "AE+CLUB,AE", "data.case": "split"}),
        ("person_synthetic", {"methods": "default,published", "controls": "pca"}),
    ],
)
def test_experiment_resumes_exactly_after_repeated_interruptions(
    tmp_path, monkeypatch, config_name, overrides
):
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        expected_entries = send_signal_after(patch, 0)
        experiments.run(load_smoke_config(config_name, **overrides), "uninterrupted")
    entries_per_attempt = math.ceil(len(expected_entries) / 3)
    earlier_entries = []
    for attempt in itertools.count():
        with monkeypatch.context() as patch:
            entries = send_signal_after(patch, entries_per_attempt if attempt < 2 else 0)
            try:  # without a workdir, the runner must find the unfinished run
                experiments.run(load_smoke_config(config_name, **overrides))
                break
            except KeyboardInterrupt:
                earlier_entries += entries
    assert attempt == 2
    assert earlier_entries + entries == expected_entries  # no work was repeated
    (directory,) = (tmp_path / "runs").iterdir()
    for path in (tmp_path / "uninterrupted").iterdir():
        assert path.is_dir() or path.read_bytes() == (directory / path.name).read_bytes(), path.name
