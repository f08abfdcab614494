"""One revision to a file."""
