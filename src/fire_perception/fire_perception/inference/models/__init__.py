"""Model files, with their pre- and postprocessing."""
