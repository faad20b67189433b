"""Association of observations with incidents over time."""
