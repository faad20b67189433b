"""The snapshot, clip and record that are saved as evidence of an incident."""
