"""Many photos, on many processes."""
