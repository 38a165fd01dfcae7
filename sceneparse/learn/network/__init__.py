"""Training of the network's head. Only `head` and `fitting` need torch."""
