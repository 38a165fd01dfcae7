"""Data sets, training and evaluation. Parsing never imports this package."""
