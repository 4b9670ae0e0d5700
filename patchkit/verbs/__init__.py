"""One function a command, returning frozen dataclasses."""
