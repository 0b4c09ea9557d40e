"""Person identification from images: the dependent-noise paper's Tables 1, 5 and 6.

python launch/main.py --config=configs/person.py --config.data.path=MSMT17_V1
python launch/main.py --config=configs/person.py --config.data.path=faces \
    --config.features.model=facebook/dinov2-small
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.classification import base_config


def get_config() -> ConfigDict:
    return base_config("person")
