"""The kinds of data that a view can hold. Users name them with `--treat`."""

SIZE_FACTOR_KINDS = ("counts", "proportions")
LOG_KINDS = ("log", *SIZE_FACTOR_KINDS)
KINDS = ("plain", "binary", "tails", *LOG_KINDS)
