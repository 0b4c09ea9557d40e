"""`launch/main.py`, in subprocesses. Each costs seconds of imports, so most cases are slow."""

import json

import pandas as pd
import pytest
from support import ROOT, run_python
from support.experiments import PNG_SIGNATURE

LAUNCHER = ROOT / "launch/main.py"
PBG_FLAG = f"--config={ROOT / 'configs/pbg.py'}"


def mark_slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.slow
def test_launcher_writes_recovery_results_to_new_directory(tmp_path):
    flags = [PBG_FLAG, "--config.smoke=True", "--config.seeds=2"]
    process = run_python(LAUNCHER, *flags, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    (directory,) = (tmp_path / "runs").iterdir()
    assert directory.name in process.stdout and "true dim" in process.stdout
    rows = pd.read_csv(directory / "results.csv")
    assert ",".join(rows) == "dataset,method,setting,seed,step,block,metric,value"
    factor_counts = rows.query("metric == 'true_dim'").groupby("seed").value.sum()
    assert factor_counts.to_dict() == {0: 14, 1: 14}
    assert json.loads((directory / "config.json").read_text())["data"]["rows"] == 400
    assert (directory / "graph.png").read_bytes().startswith(PNG_SIGNATURE)


@pytest.mark.slow
def test_launcher_scores_identification_methods_and_controls(tmp_path):
    fields = ["smoke=True", "seeds=2", "methods=default,SlowVAE"]
    process = run_python(
        LAUNCHER,
        "--config=configs/dependent_noise.py",
        f"--workdir={tmp_path}",
        *(f"--config.{field}" for field in fields),
    )
    assert process.returncode == 0, process.stderr
    scores = pd.read_csv(tmp_path / "results.csv").query("metric == 'mcc'").groupby("method").value
    controls = ["raw-columns", "magnitude-ranks", "FastICA", "varimax"]
    assert scores.size().to_dict() == dict.fromkeys(["default", "SlowVAE", *controls, "ceiling"], 2)
    assert scores.mean().idxmax() == "ceiling"
    for name in ("bars", "scatter"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(PNG_SIGNATURE)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.sedes=2", """field: 'sedes' Did you mean "seeds" instead"""),
        ("--config.seeds=0", "seeds must be"),
        ("--config=absent.py", "absent.py"),
        mark_slow("--config.dta.rows=2", """field: 'dta' Did you mean "data" instead"""),
        mark_slow(f"{PBG_FLAG}:paper", "takes 0 positional arguments"),
        mark_slow(f"--config={ROOT / 'configs/minimality.py'}:papr", "Pass 'paper'"),
        mark_slow("--config.data.case=spilt", "Choose from"),
        mark_slow("--config.method=CLUB", "Choose from"),
    ],
)
def test_launcher_rejects_invalid_flag_without_traceback(tmp_path, flag, message):
    flags = [flag] if flag.startswith("--config=") else [PBG_FLAG, flag]
    process = run_python(LAUNCHER, *flags, cwd=tmp_path)
    assert process.returncode != 0
    assert message in process.stderr and "Traceback" not in process.stderr
    assert not list(tmp_path.iterdir())
