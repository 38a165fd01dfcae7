"""What only the two papers' own pipelines use: primitives, grid cells, room boxes and structural edges."""
