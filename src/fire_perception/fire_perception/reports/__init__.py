"""HTML, JSON and text output of replay runs."""
