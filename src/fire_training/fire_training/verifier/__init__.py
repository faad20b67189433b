"""Refits the verifier's head on labelled images, without PyTorch."""
