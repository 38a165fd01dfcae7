"""Web pages that work offline: one file for a scene, and an index for a batch."""
