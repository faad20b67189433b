"""Data augmentation with OpenCV."""
