"""The measurements of `fire bench`."""
