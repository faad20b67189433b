"""Conversion of sensor samples to °C."""
