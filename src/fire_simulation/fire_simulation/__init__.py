"""Seeded, procedurally rendered color and thermal scenes."""
