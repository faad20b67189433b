"""The persistent history of warnings and alarms, and the log of operator actions."""
