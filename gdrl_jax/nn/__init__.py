"""Networks, priors, flows and penalties. The modules are written in Flax Linen."""
