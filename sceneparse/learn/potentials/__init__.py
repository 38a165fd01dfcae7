"""Training of the potentials, on evidence of frames that the network was not fitted on."""
