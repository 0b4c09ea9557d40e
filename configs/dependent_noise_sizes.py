"""Table 3 of the dependent-noise paper: Eq. 49 with more factors.

python launch/main.py --config=configs/dependent_noise_sizes.py --config.data.factors='(8,12)'
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "dependent_noise_sizes", methods="default,published,IndVAE", data={"factors": (8, 12, 18)}
    )
