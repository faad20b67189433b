"""The zones and assets of a site, and their store."""
