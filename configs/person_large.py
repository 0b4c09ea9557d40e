"""A few epochs on synthetic features of MSMT17's size, to measure time and memory.

python launch/main.py --config=configs/person_large.py
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.classification import base_config


def get_config() -> ConfigDict:
    return base_config(
        "person_large",
        seeds=1,
        synthetic={"use": True, "rows": 126_000, "identities": 4101, "columns": 1280},
        fit={"epochs": 4},
    )
