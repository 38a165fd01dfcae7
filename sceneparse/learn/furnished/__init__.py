"""Path-traced views of furnished rooms, with exact truth, for training the network."""
