"""Node settings from presets, parameter files and the command line."""
