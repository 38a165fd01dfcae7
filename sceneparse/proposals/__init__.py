"""Regions that could be surfaces, and boxes that could be the room."""
