"""Rooms of boxes with exact geometry, for tests with known answers."""
