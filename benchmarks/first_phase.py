"""Train the first phase of person identification, for timing against `peers/noise_vae.py`.

Both scripts take the same arguments.
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np

from gdrl_jax.batch import Batch
from gdrl_jax.classification.methods import INPUT_VIEW
from gdrl_jax.classification.variational_encoders import build_variational_method
from gdrl_jax.runtime.compilation import compile_function
from gdrl_jax.training import Trainer, from_rows, model_keys


def main(data_path: str, output_path: str, settings_path: str) -> None:
    """Train one run for each Jacobian weight, and save the latents of the test rows.

    Args:
        data_path: An `.npz` file with `training` and `test`, each `[1, rows, columns]`.
        output_path: The `.npy` file to write, `[runs, test rows, factors]`.
        settings_path: A JSON file of sizes and hyperparameters.
    """
    settings = json.loads(Path(settings_path).read_text())
    arrays = np.load(data_path)
    training_batch = Batch.of({INPUT_VIEW: arrays["training"][0]})
    test_batch = Batch.of({INPUT_VIEW: arrays["test"][0]})
    method = build_variational_method(
        "published",
        column_count=test_batch.views[INPUT_VIEW].shape[1],
        factor_count=settings["factors"],
        hidden=settings["hidden"],
        jacobian_rows=settings["jacobian_rows"],
    )
    state = Trainer(method, settings["steps"], settings["batch_size"]).train(
        from_rows(training_batch),
        model_keys([0] * len(settings["jacobian"])),
        hyper={name: settings[name] for name in ("learning_rate", "weight_decay")},
        sweep={"jacobian": settings["jacobian"]},
    )
    encode_runs = compile_function(jax.vmap(method.encode, (0, None)))
    np.save(output_path, encode_runs(state.params, test_batch))


if __name__ == "__main__":
    main(*sys.argv[1:])
