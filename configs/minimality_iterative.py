"""The minimality paper's Figure 4b: all seven blocks of three views, from five basis models.

python launch/main.py --config=configs/minimality_iterative.py
python launch/main.py --config=configs/minimality_iterative.py:paper    # the paper's sizes
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.comparison import base_config


def get_config(sizes: str = "") -> ConfigDict:
    return base_config(
        "minimality_iterative",
        sizes,
        methods="iterative,default,CCA",
        figures="cuts,blocks",
    )
