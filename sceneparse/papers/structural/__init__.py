"""Structural edges: which borders between superpixels are borders in 3D."""
