"""Worker processes. `worker`, `process_state` and most of `template` run in them, and the rest in the node."""
