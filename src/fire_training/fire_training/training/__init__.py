"""The trainer behind `fire train`."""
