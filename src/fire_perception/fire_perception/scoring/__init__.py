"""Evaluation of replayed alarms against ground truth."""
