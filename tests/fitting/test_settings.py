import math

import pytest

from gdrl_jax import AutoencoderSettings, InputError, Settings, TableSettings


@pytest.mark.parametrize(
    ("settings_type", "arguments", "message"),
    [
        (Settings, {"restarts": 0}, "restarts must be"),
        (Settings, {"units": 1.5}, "units must be"),
        (Settings, {"held_out": 0}, "held_out must be"),
        (TableSettings, {"hyper": {"edge_price": 1}}, "'edge_price'"),
        (AutoencoderSettings, {"critic_hidden": 0}, "critic_hidden must be"),
        (AutoencoderSettings, {"floor": math.inf}, "floor must be"),
        (AutoencoderSettings, {"hyper": {"sparsity": 1}}, "'sparsity'"),
    ],
)
def test_settings_reject_invalid_field(settings_type, arguments, message):
    with pytest.raises(InputError, match=message):
        settings_type(**arguments)
