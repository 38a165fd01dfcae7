"""Several scenes' surface graphs and their poses, fused into one surface graph."""
