"""A training problem with an exact solution, and helpers to interrupt or distribute a run."""

import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax

from gdrl_jax.batch import Batch
from gdrl_jax.methods import Method
from gdrl_jax.training import Trainer, from_rows
from gdrl_jax.training.result_cache import ResultCache
from support import ROOT, run_python


def compute_mean_loss(params, hyper, batch, key, progress):
    prediction = jnp.broadcast_to(params["center"] + params["frozen"], batch.views["a"].shape)
    return batch.squared_errors({"a": prediction})["a"] / 2, {}


# Estimates the mean of view "a" as `center + frozen` by SGD, with `frozen` fixed at 1.
MEAN_METHOD = Method(
    init=lambda key, batch: {"center": jax.random.normal(key, (2,)), "frozen": jnp.ones(2)},
    encode=lambda params, batch: batch.views["a"] - params["center"],
    decode=lambda params, latents: {"a": latents + params["center"]},
    loss=compute_mean_loss,
    optimisers=lambda hyper, steps: {"on": optax.sgd(hyper["rate"]), "off": optax.set_to_zero()},
    labels=lambda params: {"center": "on", "frozen": "off"},
    hyper={"rate": 0.1},
)
KEYS = jax.random.split(jax.random.key(0), 3)
ROWS = np.random.default_rng(0).normal(3, 1, (500, 2)).astype("f")
SOURCE = from_rows(Batch.of({"a": ROWS}))
TRAINER = Trainer(MEAN_METHOD, steps=200, batch_size=128, chunk=50)


def train_with_each_sharding():
    """Return the `[3, seeds, steps]` losses with a sharded batch, sharded seeds and per-seed data.

    Neither the 31 rows of a batch nor the 3 seeds divide evenly over 2 or 4 devices.
    """
    weights = np.linspace(0.5, 2, len(ROWS), dtype="f")
    data = jax.device_get(Batch.of({"a": ROWS}, weights=weights))
    per_seed_data = jax.tree.map(lambda x: x[:450].reshape(3, 150, *x.shape[1:]), data)
    shards_batch, shards_seeds = (
        Trainer(MEAN_METHOD, steps=6, batch_size=31, chunk=3, shard=shard)
        for shard in ("batch", "seeds")
    )
    states = [
        shards_batch.train(from_rows(data), KEYS),
        shards_seeds.train(from_rows(data), KEYS),
        shards_seeds.train(from_rows(per_seed_data, per_seed=True), KEYS),
    ]
    return np.stack([state.losses for state in states])


def send_signal_after(monkeypatch, entry_count, signal_number=signal.SIGINT):
    """Signal this process after `entry_count` cache entries. Returns the list of their names."""
    record, entry_names = ResultCache.record, []

    def record_and_signal(cache, name, value):
        record(cache, name, value)
        entry_names.append(name)
        if len(entry_names) == entry_count:
            signal.raise_signal(signal_number)

    monkeypatch.setattr(ResultCache, "record", record_and_signal)
    return entry_names


def run_two_processes(*args, devices=1, cwd=ROOT, second_process_args=()):
    """Run Python as the two processes of one distributed run, on a free loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"

    def run_process(index):
        env = {
            "JAX_COORDINATOR_ADDRESS": address,
            "GDRL_PROCESSES": "2",
            "GDRL_PROCESS": str(index),
        }
        extra_args = second_process_args if index == 1 else ()
        return run_python(*args, *extra_args, devices=devices, cwd=cwd, env=env)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run_process, range(2)))
