"""The minimality paper's algorithms, which take the block dimensions or a causal graph as input."""
