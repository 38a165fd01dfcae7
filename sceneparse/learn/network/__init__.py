"""Training of the network's head. Making its samples needs no torch."""
