"""The operator console: its HTTP server, its API and its static files."""
