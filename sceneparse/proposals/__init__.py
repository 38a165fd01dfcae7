"""Regions that could be surfaces."""
