"""Sources of dense evidence about a photo's geometry."""
