"""Training on one device, compared with four devices and with two processes on loopback."""

import json
import os
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SMALL_STRUCTURE, run_python
from support.training import run_two_processes, train_with_each_sharding

from gdrl_jax.training.devices import Devices

FOUR_DEVICE_SCRIPT = """
import json, sys

sys.path.insert(0, "tests")
from support.training import train_with_each_sharding

from gdrl_jax.training.devices import Devices

print(json.dumps([Devices.select().get_names(), train_with_each_sharding().tolist()]))
"""

TWO_PROCESS_SCRIPT = """
import sys
from pathlib import Path

from gdrl_jax import InputError, processes, resumable

processes.join()
processes.join()  # a second call has no effect
sys.path.insert(0, "tests")
import numpy as np
from support.training import train_with_each_sharding

from gdrl_jax.training.result_cache import run_cached_task

directory, index = Path(sys.argv[1]), processes.get_process_index()
try:
    with resumable(directory / "run"):
        run_cached_task(train_with_each_sharding)
        raise KeyboardInterrupt
except KeyboardInterrupt:
    processes.check_consistent("barriers", "process 0 has saved")
with resumable(directory / "run"):
    losses = run_cached_task(lambda: sys.exit("The result was not restored."))
np.save(directory / f"losses{index}.npy", losses)
try:
    with resumable(directory / "mismatched", {"seed": index}):
        pass
except InputError as error:
    print(error)
"""

FULL_FIT_SCRIPT = """
import json, sys

sys.path.insert(0, "tests")
import jax, numpy as np, gdrl_jax.processes

gdrl_jax.processes.join()
import dataclasses, optax
from support import QUICK_SETTINGS, SMALL_STRUCTURE, draw_sample

from gdrl_jax import synthetic
from gdrl_jax.batch import Batch
from gdrl_jax.methods import autoencoder, block_discovery, club
from gdrl_jax.nn.networks import shapes_of
from gdrl_jax.training import Trainer, from_rows

views = draw_sample(synthetic.blocks(SMALL_STRUCTURE, width=12, noise=0.05), 4000).views
source = from_rows(Batch.of(views, weights=np.linspace(0.5, 2, 4000, dtype="f")))
penalties = {"club": club(SMALL_STRUCTURE, 8, weight=1)}
methods = [
    block_discovery(shapes_of(views), 4, hidden=8),
    autoencoder(shapes_of(views), SMALL_STRUCTURE, hidden=8, penalties=penalties),
]
# The default optimizers normalize the gradient, which would hide an error in its scale.
sgd = dict(optimisers=lambda hyper, steps: {"all": optax.sgd(1e-2)}, labels=lambda params: "all")
methods = [method._replace(**sgd) for method in methods]
keys = jax.random.split(jax.random.key(0), 5)
states = [Trainer(m, 5, batch_size=30, shard="batch").train(source, keys) for m in methods]
per_seed_data = jax.tree.map(lambda x: np.stack(np.split(np.asarray(x), 5)), source.data)
states += [
    Trainer(methods[0], 5, batch_size=30).train(source, keys),
    Trainer(methods[0], 5, batch_size=30, group=1).train(from_rows(per_seed_data, True), keys),
]
# The default learning rate amplifies rounding errors, which would hide a real difference.
settings = dataclasses.replace(QUICK_SETTINGS, hyper={"learning_rate": 0.0025})
model = gdrl_jax.fit(views, settings=settings)
single_view = {"rna": views["rna"]}
single_view_settings = gdrl_jax.TableSettings(steps=20, batch_size=50)
single_view_model = gdrl_jax.fit(single_view, settings=single_view_settings)
np.savez(
    f"{sys.argv[1]}{jax.process_index()}",
    losses=[state.losses for state in states],
    params=np.concatenate([x.ravel() for x in jax.tree.leaves([s.params for s in states])]),
    factors=model.factors(views),
    single_view_factors=single_view_model.factors(single_view),
)
print(json.dumps([model.blocks, model.summary["devices"]]))
"""

SIGTERM_AFTER_FIRST_ENTRY_SCRIPT = """
import os, signal

from gdrl_jax import cli
from gdrl_jax.training.result_cache import ResultCache

record = ResultCache.record
ResultCache.record = lambda *args: (record(*args), os.kill(os.getpid(), signal.SIGTERM))
cli.as_process()
"""


@given(st.integers(1, 40), st.integers(1, 9), st.none() | st.integers(1, 5), st.booleans())
def test_group_seeds_covers_every_seed_and_divides_evenly(
    seed_count, device_count, max_seeds_per_device, shards_seeds
):
    devices = Devices((jax.devices()[0],) * device_count, shards_seeds)
    groups = devices.group_seeds(seed_count, max_seeds_per_device)
    shard_count = device_count if shards_seeds else 1
    (group_size,) = set(map(len, groups))
    assert np.concatenate(groups)[:seed_count].tolist() == list(range(seed_count))
    assert group_size % shard_count == 0
    assert group_size <= shard_count * (max_seeds_per_device or seed_count)


@pytest.mark.parametrize(
    ("cpu_count", "device_count", "expected"), [(4, 1, 3), (1, 1, None), (4, 2, None)]
)
def test_get_group_size_applies_only_to_single_multicore_cpu(
    monkeypatch, cpu_count, device_count, expected
):
    monkeypatch.setattr(os, "process_cpu_count", lambda: cpu_count)
    devices = Devices.select(jax.devices("cpu")[:1] * device_count)
    assert devices.get_group_size(3) == expected
    assert devices.get_names() == ["cpu:0"] * device_count


@pytest.fixture(scope="module")
def single_device_losses():
    return train_with_each_sharding()


def test_trainer_on_four_devices_matches_one_device(single_device_losses):
    result = run_python("-c", FOUR_DEVICE_SCRIPT, devices=4)
    assert result.returncode == 0, result.stderr
    device_names, losses = json.loads(result.stdout)
    assert device_names == ["cpu:0", "cpu:1", "cpu:2", "cpu:3"]
    np.testing.assert_allclose(losses, single_device_losses, rtol=1e-5)


def test_trainer_in_two_processes_matches_one_device_and_resumes(tmp_path, single_device_losses):
    results = run_two_processes("-c", TWO_PROCESS_SCRIPT, tmp_path)
    for index, result in enumerate(results):
        assert result.returncode == 0, result.stderr
        losses = np.load(tmp_path / f"losses{index}.npy")
        np.testing.assert_allclose(losses, single_device_losses, rtol=1e-5)
        assert ("Found an unfinished run" in result.stderr) == (index == 0)
    assert "processes have different settings" in results[0].stdout + results[1].stdout
    assert not list((tmp_path / "run").iterdir())


class FitOutputs(NamedTuple):
    """The arrays that `FULL_FIT_SCRIPT` saves."""

    losses: np.ndarray
    params: np.ndarray
    factors: np.ndarray
    single_view_factors: np.ndarray


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("devices") / "result"
    result = run_python("-c", FULL_FIT_SCRIPT, prefix)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == [SMALL_STRUCTURE, ["cpu:0"]]
    return FitOutputs(**np.load(f"{prefix}0.npz"))


@pytest.fixture(scope="module", params=["one process", "two processes"])
def four_devices(request, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("devices") / "result"
    if request.param == "one process":
        results = [run_python("-c", FULL_FIT_SCRIPT, prefix, devices=4)]
    else:
        results = run_two_processes("-c", FULL_FIT_SCRIPT, prefix, devices=2)
    for result in results:
        assert result.returncode == 0, result.stderr
        blocks, device_names = json.loads(result.stdout.splitlines()[-1])
        assert blocks == SMALL_STRUCTURE
        assert len(set(device_names)) == 4
    return FitOutputs(**np.load(f"{prefix}{len(results) - 1}.npz"))


@pytest.mark.slow
def test_methods_match_one_device_with_uneven_shards(one_device, four_devices):
    np.testing.assert_allclose(four_devices.losses, one_device.losses, rtol=1e-5)
    np.testing.assert_allclose(four_devices.params, one_device.params, atol=1e-5)


@pytest.mark.slow
def test_multiview_fit_matches_one_device(one_device, four_devices):
    assert np.sqrt(np.mean((four_devices.factors - one_device.factors) ** 2)) < 0.005


@pytest.mark.slow
def test_single_view_fit_matches_one_device(one_device, four_devices):
    expected = one_device.single_view_factors
    assert expected.shape[1] >= 3
    np.testing.assert_allclose(four_devices.single_view_factors, expected, atol=0.01)


@pytest.mark.slow
def test_fit_command_in_two_processes_resumes_and_writes_once(tmp_path, frames):
    frames["rna"][:300].to_csv(tmp_path / "rna.csv")
    args = "fit", "rna.csv", "--factors=2", "--out"
    assert run_python("-m", "gdrl_jax", *args, "single", cwd=tmp_path, devices=2).returncode == 0
    terminated = run_two_processes(
        "-c", SIGTERM_AFTER_FIRST_ENTRY_SCRIPT, *args, "run", cwd=tmp_path
    )
    assert terminated[0].returncode == 143
    first, second = run_two_processes("-m", "gdrl_jax", *args, "run", cwd=tmp_path)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert "resumed at step 30/600" in first.stderr
    assert "Wrote" in first.stdout
    assert "step" not in second.stderr
    assert "Wrote" not in second.stdout
    expected = pd.read_csv(tmp_path / "single/factors.csv", index_col=0)
    factors = pd.read_csv(tmp_path / "run/factors.csv", index_col=0)
    pd.testing.assert_frame_equal(factors, expected, check_exact=True)
    assert len(json.loads((tmp_path / "run/summary.json").read_text())["devices"]) == 2


@pytest.mark.slow
def test_experiment_in_two_processes_matches_one_and_rejects_different_configs(tmp_path):
    args = ["launch/main.py", "--config=configs/dependent_noise.py", "--config.smoke=True"]
    args += ["--config.methods=published", "--config.seeds=3"]
    assert run_python(*args, f"--workdir={tmp_path}/single").returncode == 0
    results = run_two_processes(*args, f"--workdir={tmp_path}/run")
    assert [result.returncode for result in results] == [0, 0]
    expected = pd.read_csv(tmp_path / "single/results.csv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "run/results.csv"), expected, atol=1e-3)
    results = run_two_processes(
        *args, f"--workdir={tmp_path}/mismatched", second_process_args=["--config.first_seed=1"]
    )
    assert all(result.returncode for result in results)
    assert any("processes have different settings" in result.stderr for result in results)
