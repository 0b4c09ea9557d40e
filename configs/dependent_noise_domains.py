"""Figure 5 of the dependent-noise paper: Eq. 49 in five domains.

python launch/main.py --config=configs/dependent_noise_domains.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "dependent_noise_domains",
        methods="default,published,without-e,without-u,IndVAE,MCRL,beta-VAE,iVAE,SlowVAE",
        data={"domains": 5},
    )
