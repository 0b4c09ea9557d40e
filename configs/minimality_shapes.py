"""The minimality paper's Figures 13 and 14: what each block controls in a pair of images.

python launch/main.py --config=configs/minimality_shapes.py
python launch/main.py --config=configs/minimality_shapes.py:paper    # the paper's sizes
"""

from ml_collections import ConfigDict

from gdrl_jax.experiments.comparison import base_config


def get_config(sizes: str = "") -> ConfigDict:
    return base_config(
        "minimality_shapes",
        sizes,
        methods="AE+CLUB,AE,AE+CLUB:4,default,CCA",
        data={"case": "two_shapes", "rows": 20_000, "test_rows": 10_000},
        published={"steps": 15_000, "restarts": 4, "floor": 3.0, "hyper": {"weight_decay": 0.2}},
        figures="examples,interpolation,blocks",
    )
