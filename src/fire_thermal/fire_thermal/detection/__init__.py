"""Hot region detection and tracking."""
