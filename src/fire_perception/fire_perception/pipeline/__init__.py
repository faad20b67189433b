"""The processing stages from frames to incidents, shared by the nodes, replay and `FireMonitor`."""
