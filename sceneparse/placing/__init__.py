"""From a panorama, a video or several photos to parsed views and their poses."""
