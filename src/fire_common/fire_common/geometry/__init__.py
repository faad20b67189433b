"""Camera models, camera poses and image motion."""
