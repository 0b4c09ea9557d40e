"""The minimality paper's Table 1, and its Figures 3 and 11: ablations on two views.

python launch/main.py --config=configs/minimality.py
python launch/main.py --config=configs/minimality.py:paper    # the paper's sizes
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.comparison import base_config


def get_config(sizes: str = "") -> ConfigDict:
    return base_config(
        "minimality",
        sizes,
        methods="AE+CLUB,AE,AE+CLUB:7,AE:7,default,CCA",
        data={"case": "concatenation,split,fusion"},
        figures="curves",
        mlp_scorer={"seeds": 1},
    )
