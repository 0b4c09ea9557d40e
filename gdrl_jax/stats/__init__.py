"""Statistical tests on plain arrays and data frames."""
