"""Detection networks. Each takes BGR uint8 images and returns a box and a score logit per class and point.

The attribute names of the modules are the keys of saved weights and checkpoints, so they must not change.
"""
