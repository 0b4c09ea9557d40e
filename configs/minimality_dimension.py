"""The minimality paper's Figure 12: AE+CLUB with shared dimensions around the true one.

python launch/main.py --config=configs/minimality_dimension.py
python launch/main.py --config=configs/minimality_dimension.py:paper    # the paper's sizes
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.comparison import base_config


def get_config(sizes: str = "") -> ConfigDict:
    return base_config(
        "minimality_dimension",
        sizes,
        methods=",".join([*(f"AE+CLUB:{dim}" for dim in range(2, 9)), "default", "CCA"]),
        data={"case": "split"},
        figures="dimension",
    )
