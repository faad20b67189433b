"""Camera registration and position estimation."""
