"""One function a figure, and one theme."""
