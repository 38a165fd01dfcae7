"""New paint, paper and flooring, drawn into the photo under its own light."""
