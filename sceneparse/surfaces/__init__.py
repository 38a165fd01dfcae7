"""From active cells to planes in 3D, joined by typed borders."""
