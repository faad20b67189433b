"""Color cameras and recordings, as streams of frames."""
