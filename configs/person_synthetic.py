"""Person identification on synthetic features with strong, identity-dependent noise.

python launch/main.py --config=configs/person_synthetic.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.classification import base_config


def get_config() -> ConfigDict:
    return base_config("person_synthetic", synthetic={"use": True})
