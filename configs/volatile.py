"""Ablations of the default method on a wide table with sparse effects on means and noise.

python launch/main.py --config=configs/volatile.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "volatile",
        methods="default,default-no-penalty,default-constant-noise,published",
        data={"case": "volatile", "factors": (6,)},
        tell_factors=False,
    )
