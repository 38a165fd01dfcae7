"""Pictures and files made from a scene's records."""
