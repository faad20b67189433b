"""Networks, data sets, training, export and evaluation. `datasets` and `evaluation` need no PyTorch."""
