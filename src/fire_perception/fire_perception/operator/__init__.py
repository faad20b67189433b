"""The logic of the `operator` node: robot guidance, annotated images, evidence and the web console."""
