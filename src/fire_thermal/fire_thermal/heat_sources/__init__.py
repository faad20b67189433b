"""Enrolled heat sources: storage, matching and learning."""
