"""Table 4 of the dependent-noise paper: one weight changed at a time, all runs in one vmap.

python launch/main.py --config=configs/dependent_noise_weights.py --config.sweep.jacobian='(0,100)'
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "dependent_noise_weights",
        sweep={"jacobian": (0.1, 0.01, 10.0), "factor_kl": (1.0, 0.001), "noise_kl": (1.0, 0.001)},
    )
