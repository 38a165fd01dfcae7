"""The two papers' experiments, as tables and plots."""
