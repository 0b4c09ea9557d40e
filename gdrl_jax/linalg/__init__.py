"""Matrix decompositions, regression solvers and rotations on plain arrays."""
