"""File, image and capture-device input and output."""
