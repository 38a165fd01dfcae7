"""From a photo as given to an upright pinhole view with its evidence, and from that view's parse back again."""
