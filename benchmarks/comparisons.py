"""The workloads of `speed.py` that compare this package with a peer on the same data."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from command import list_view_files, read_frame
from timing import ROOT, Benchmark, Measurement, Row, call_in_subprocess

_PEERS_DIRECTORY = ROOT / "benchmarks/peers"
_NOISE_VAE_SCRIPT = _PEERS_DIRECTORY / "noise_vae.py"
# Each is a separate run of AE+CLUB, with a learning rate schedule of that length.
_CLUB_TRAINING_SECONDS = 600, 400, 240, 160, 120
# A peer's factor is assigned to a view if it explains more than this fraction of its variance.
_VARIANCE_THRESHOLDS = 0.002, 0.005, 0.01, 0.02, 0.05, 0.1
_TIMEOUT_RATIO = 11  # a factor model is killed at this multiple of this package's time

_EQ49_SEED_COUNT = 10
_EQ49_SETTINGS = {
    "factors": 3,
    "hidden": 64,
    "layers": 1,
    "steps": 10_000,
    "batch_size": 64,
    "jacobian": [1.0],
    "jacobian_rows": 64,
    "learning_rate": 1e-3,
    "weight_decay": 1e-4,
    "anneal": False,
    "threads": 1,
}

_PERSON_DATA = {"rows": 126_000, "identities": 4101, "columns": 1280, "gain": 1.0}
_PERSON_TEST_ROW_COUNT = 4000
_PERSON_EPOCH_COUNT = 2
_PERSON_BATCH_SIZE = 128
_PERSON_SETTINGS = {
    "factors": 32,
    "hidden": 128,
    "layers": 2,
    "batch_size": _PERSON_BATCH_SIZE,
    "jacobian": [1.0, 0.001],
    "learning_rate": 2e-3,
    "weight_decay": 1e-2,
    "anneal": True,
    "threads": 2,
}


def compare_club(benchmark: Benchmark) -> Iterator[Row]:
    """Compare `gdrl fit` with AE+CLUB, which is given the structure.

    The baseline is the shortest run that matches this package's R2, or else the longest run.
    """
    paths = benchmark.generate_views("concat")
    measurement = benchmark.add_score(benchmark.time_fit(*paths))
    baseline = None
    for seconds in _CLUB_TRAINING_SECONDS:
        arguments = seconds, "a+b=5,a=3,b=4", "club.csv", *paths
        candidate = benchmark.time_python(_PEERS_DIRECTORY / "club.py", *arguments)
        candidate = benchmark.add_score(candidate, "club.csv")._replace(remark="given structure")
        if (candidate.quality or 0) < (measurement.quality or 0):
            baseline = baseline or candidate
            break
        baseline = candidate
    yield Row("`concat`, 10,000 rows", measurement, "PyTorch AE+CLUB", baseline)


def _score_factor_model(benchmark: Benchmark, measurement: Measurement) -> Measurement:
    """Assign a peer's factors to blocks at each variance threshold, and return the best score."""
    factors = read_frame(benchmark.directory / "factors.csv")
    fractions = read_frame(benchmark.directory / "variance_explained.csv")
    candidates = []
    for threshold in _VARIANCE_THRESHOLDS:
        blocks = {
            name: "+".join(fractions.index[fractions[name] > threshold]) for name in fractions
        }
        columns = {f"{block}:{name}": factors[name] for name, block in blocks.items() if block}
        if columns:
            pd.DataFrame(columns).to_csv(benchmark.directory / "blocks.csv", float_format="%.4g")
            candidates.append(benchmark.add_score(measurement, "blocks.csv"))
    return max(candidates, key=lambda candidate: candidate.quality or 0)


def _compare_factor_models(
    benchmark: Benchmark, workload: str, paths: list[Path], has_true_factors: bool
) -> Iterator[Row]:
    """Compare with GFA and MOFA. Only the faster counts, so MOFA's timeout is GFA's time."""
    measurement = benchmark.time_fit(*paths)
    if has_true_factors:
        measurement = benchmark.add_score(measurement)
    timeout = _TIMEOUT_RATIO * measurement.seconds
    script = _PEERS_DIRECTORY / "factor_models.py"
    for name in ("GFA", "MOFA"):
        baseline = benchmark.time_python(script, name.lower(), ".", *paths, timeout=timeout)
        timeout = baseline.seconds
        if has_true_factors and baseline.finished:
            baseline = _score_factor_model(benchmark, baseline)
        yield Row(workload, measurement, name, baseline)


def compare_wide_views(benchmark: Benchmark, row_count: int) -> Iterator[Row]:
    """Compare with the factor models on two synthetic views of 200 noisy columns."""
    paths = benchmark.generate_views("concat", "--rows", row_count, "--width", 200, "--noise", 0.3)
    workload = f"2 x 200 columns, {row_count:,} rows"
    yield from _compare_factor_models(benchmark, workload, paths, has_true_factors=True)


def compare_real_data(benchmark: Benchmark, dataset: str) -> Iterator[Row]:
    """Compare with the factor models on a real data set, by time and memory only."""
    paths = list_view_files(benchmark.data_directory / dataset)
    yield from _compare_factor_models(benchmark, f"`{dataset}`", paths, has_true_factors=False)


def _time_noise_vae(
    benchmark: Benchmark, script: Path, settings: Mapping[str, object]
) -> Measurement:
    """Time a script with the interface of `peers/noise_vae.py`."""
    (benchmark.directory / "settings.json").write_text(json.dumps(settings))
    return benchmark.time_python(script, "data.npz", "latents.npy", "settings.json")


def _write_eq49_data(directory: Path, first_seed: int) -> None:
    from gdrl_jax.experiments.identification import base_config, sample_cases

    seeds = range(first_seed, first_seed + _EQ49_SEED_COUNT)
    cases = sample_cases(base_config("").data, 3, seeds)
    training, test = np.stack([case.problem.standardize() for case in cases], 1)
    true_factors = [case.true_factors for case in cases]
    np.savez(directory / "data.npz", training=training, test=test, truth=true_factors)


def _compute_mean_mcc(directory: Path) -> float:
    from gdrl_jax.metrics import mcc

    latents = np.load(directory / "latents.npy")
    true_factors = np.load(directory / "data.npz")["truth"]
    return float(np.mean(list(map(mcc, latents, true_factors, strict=True))))


def _time_published_method(benchmark: Benchmark, seed_count: int) -> Measurement:
    config_name = "dependent_noise"
    measurement = benchmark.time_experiment(
        config_name, methods="published", seeds=seed_count, first_seed=benchmark.seed
    )
    results = pd.read_csv(benchmark.directory / config_name / "results.csv")
    mean_mcc = results.query("method == 'published' and metric == 'mcc'").value.mean()
    return measurement._replace(quality=mean_mcc)


def compare_eq49(benchmark: Benchmark) -> Iterator[Row]:
    """Compare the published dependent-noise method on Eq. 49 with one seed, and with PyTorch.

    This package's time also includes data generation, the controls, the scores and the figures.
    """
    workload = "Eq. 49, ten seeds"
    measurement = _time_published_method(benchmark, _EQ49_SEED_COUNT)
    yield Row(workload, measurement, "ours, one seed", _time_published_method(benchmark, 1))
    call_in_subprocess(_write_eq49_data, benchmark.directory, benchmark.seed)
    baseline = _time_noise_vae(benchmark, _NOISE_VAE_SCRIPT, _EQ49_SETTINGS)
    mean_mcc = call_in_subprocess(_compute_mean_mcc, benchmark.directory)
    yield Row(workload, measurement, "PyTorch", baseline._replace(quality=mean_mcc))


def _write_person_data(directory: Path, seed: int) -> int:
    """Write synthetic image features, and return the number of training rows."""
    from ml_collections import ConfigDict

    from gdrl_jax.experiments.classification import sample_identities

    x = sample_identities(ConfigDict(_PERSON_DATA), seed).table.values
    row_count = len(x) * 3 // 5
    subsample = x[:4000]
    x = x[: row_count + _PERSON_TEST_ROW_COUNT]
    x = (x - subsample.mean(0)) / np.sqrt(subsample.var(0).mean())
    np.savez(directory / "data.npz", training=x[None, :row_count], test=x[None, row_count:])
    return row_count


def _compute_variance_explained(directory: Path) -> float:
    """Return the linear R2 of the test rows from their latents, at the best Jacobian weight."""
    x = np.load(directory / "data.npz")["test"][0]
    x = x - x.mean(0)
    fractions = []
    for latents in np.load(directory / "latents.npy"):
        basis = np.linalg.qr(latents - latents.mean(0)).Q
        fractions.append(float(((basis.T @ x) ** 2).sum() / (x**2).sum()))
    return max(fractions)


def compare_person_identification(benchmark: Benchmark) -> Iterator[Row]:
    """Compare the classifier's first phase at MSMT17's size, for both of its Jacobian weights."""
    row_count = call_in_subprocess(_write_person_data, benchmark.directory, benchmark.seed)
    step_count = round(math.ceil(_PERSON_EPOCH_COUNT * row_count / _PERSON_BATCH_SIZE), -2)

    def time_script(script: Path, jacobian_row_count: int) -> Measurement:
        settings = _PERSON_SETTINGS | {"steps": step_count, "jacobian_rows": jacobian_row_count}
        measurement = _time_noise_vae(benchmark, script, settings)
        quality = call_in_subprocess(_compute_variance_explained, benchmark.directory)
        return measurement._replace(quality=quality)

    workload = f"Person data, {_PERSON_EPOCH_COUNT} epochs"
    measurement = time_script(ROOT / "benchmarks/first_phase.py", 8)
    for name, jacobian_row_count in [("as published", 128), ("Jacobian of 8 rows as ours", 8)]:
        baseline = time_script(_NOISE_VAE_SCRIPT, jacobian_row_count)
        yield Row(workload, measurement, f"PyTorch, {name}", baseline)
