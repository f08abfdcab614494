"""Each language turns its source into a process, and brings its own expressions."""
