"""Evidence from a bank of 3D-primitive detectors (Fouhey, Gupta and Hebert 2013)."""
