"""Several scenes' surface graphs and their poses, fused into one surface graph."""

from sceneparse.scan.loading import load
from sceneparse.scan.records import ScanSurface
from sceneparse.scan.scan import Scan

__all__ = ["Scan", "ScanSurface", "load"]
