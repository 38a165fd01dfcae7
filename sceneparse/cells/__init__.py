"""Candidate cells and their potentials, as one networkx graph."""
