"""Simulated robot and drone passes that measure the accuracy of positions."""
