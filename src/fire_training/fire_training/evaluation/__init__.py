"""Evaluation of a model on labelled images, through the inference runtime."""
