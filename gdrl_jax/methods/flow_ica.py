"""Independent component analysis with flow densities, for a table with one factor per column.

The columns are an invertible mixture of independent components, so the likelihood is exact. The
model warps each column, unmixes the columns, and evaluates each component under a normalizing flow
whose first layer depends on the domain.
"""

import jax
import jax.numpy as jnp

from gdrl_jax.batch import Batch, Views
from gdrl_jax.methods import optimizers
from gdrl_jax.methods.base import Aux, Hyper, Method, Params, Scalar
from gdrl_jax.nn import flows
from gdrl_jax.nn.networks import apply_network
from gdrl_jax.nn.single_view import Unmixing

HYPER = {"learning_rate": 0.005, "weight_decay": 0.0}
_SPLINE_BIN_COUNT = 8
# Multiplies flow parameters, which have to move much further than the unmixing weights.
_FLOW_LEARNING_RATE_SCALE = 4.0


def build_flow_ica(network: Unmixing, domain_count: int = 1) -> Method:
    """Build the maximum-likelihood ICA method, for batches of one standardized view.

    Args:
        network: The invertible map from columns to components.
        domain_count: The number of domains. Each has a location and a scale per component.

    Returns:
        A method whose `aux` holds the `[rows]` `log_likelihood`. It omits a constant, the
        log-determinant of the network's initial unmixing matrix.
    """

    def init(key: jax.Array, batch: Batch) -> Params:
        component_count = network.columns
        return {
            "network": network.init(key, batch.table()),
            # The flow's layers, in the order in which they are applied.
            "inner": jnp.zeros((domain_count, 2, component_count)),
            "tails": jnp.zeros((component_count, 2)),
            "outer": jnp.zeros((2, component_count)),
            "knots": jnp.zeros((component_count, 3 * _SPLINE_BIN_COUNT + 1)),
        }

    def encode(params: Params, batch: Batch) -> jax.Array:
        components, _ = apply_network(network, params["network"], batch.table())
        return components

    def decode(params: Params, latents: jax.Array) -> Views:
        return {"columns": apply_network(network, params["network"], latents, method="inverse")}

    def loss(
        params: Params, hyper: Hyper, batch: Batch, key: jax.Array, progress: Scalar
    ) -> tuple[jax.Array, Aux]:
        components, log_derivative = apply_network(network, params["network"], batch.table())
        location, log_scale = params["inner"][batch.get_domains()].swapaxes(0, 1)
        flow = flows.build_chain(
            flows.build_affine(location, _FLOW_LEARNING_RATE_SCALE * log_scale),
            flows.TailWarp(_FLOW_LEARNING_RATE_SCALE * params["tails"]),
            flows.build_affine(*_FLOW_LEARNING_RATE_SCALE * params["outer"]),
            flows.build_spline(params["knots"]),
        )
        log_likelihood = (flows.compute_log_density(flow, components) + log_derivative).sum(1)
        return -batch.mean(log_likelihood), {"log_likelihood": log_likelihood}

    return Method(
        init,
        encode,
        decode,
        loss,
        optimizers.build_adam_optimizers,
        optimizers.label_parameters,
        HYPER,
    )
