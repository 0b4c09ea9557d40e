"""Three views and all seven blocks, estimated with no dimension given.

python launch/main.py --config=configs/pbg.py --config.seeds=10
python launch/main.py --config=configs/pbg.py --config.data.case=split
python launch/main.py --config=configs/pbg.py --config.data.structure=a+b=2,b+c+d=3,d=1
python launch/main.py --config=configs/pbg.py --config.method=AE+CLUB
"""

import dataclasses

from ml_collections import ConfigDict

from gdrl_jax.fitting.settings import AutoencoderSettings, Settings


def get_config() -> ConfigDict:
    published = AutoencoderSettings(restarts=1, hyper=AutoencoderSettings.defaults)
    return ConfigDict(
        {
            "name": "pbg",
            "experiment": "recovery",
            "seeds": 2,
            "first_seed": 0,
            "smoke": False,
            "method": "default",  # or AE+CLUB, iterative, AE, CCA, which are given the dimensions
            "data": {
                "case": "blocks",  # or concatenation, split, fusion
                "structure": "",  # empty for the case's default structure
                "rows": 10_000,
                "test_rows": 10_000,
                "width": 10,
                "gain": 1.0,
                "noise": 0.0,
            },
            # Fewer steps than the default suffice at gain 1. Raise them with the gain.
            # With a fixed initial latent dimension, all seeds share one compiled step.
            "fit": dataclasses.asdict(Settings(steps=400, units=20, hyper=Settings.defaults)),
            "published": dataclasses.asdict(published),
            "smoke_sizes": {
                "data": {"rows": 400, "test_rows": 200},
                "fit": {"restarts": 2, "steps": 100, "batch_size": 64, "hidden": 16},
                "published": {"steps": 20, "hidden": 8, "critic_hidden": 8},
            },
        }
    )
