"""Synthetic rooms with exact geometry, for training and for tests with known answers."""
