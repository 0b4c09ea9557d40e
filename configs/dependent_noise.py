"""Figure 3 of the dependent-noise paper: its method, baselines and ablations on Eq. 49.

python launch/main.py --config=configs/dependent_noise.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "dependent_noise",
        methods="default,published,without-e,without-s,IndVAE,MCRL,beta-VAE,iVAE,SlowVAE",
    )
