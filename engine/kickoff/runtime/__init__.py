"""The node: claim, run, commit, heartbeat and housekeeping."""
