"""Fixtures, fakes and helpers that several test modules share."""
