"""Fits the weights that read a room and its objects from a surface graph."""
