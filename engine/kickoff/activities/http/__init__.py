"""The activity `url`."""
