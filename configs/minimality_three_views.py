"""The minimality paper's Figure 4a: one autoencoder for all seven blocks of three views.

python launch/main.py --config=configs/minimality_three_views.py
python launch/main.py --config=configs/minimality_three_views.py:paper    # the paper's sizes
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.comparison import base_config


def get_config(sizes: str = "") -> ConfigDict:
    return base_config(
        "minimality_three_views",
        sizes,
        methods="AE+CLUB,AE,AE+CLUB:3,AE:3,default,CCA",
        resized="all",
        figures="curves",
    )
