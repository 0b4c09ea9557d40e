"""A wide table with dense effects, whose factors are identifiable only from its 13 domains.

python launch/main.py --config=configs/volatile_domains.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.identification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "volatile_domains",
        methods="default,default-no-domains,iVAE,published",
        data={"case": "volatile", "factors": (6,), "domains": 13},
        tell_factors=False,
    )
