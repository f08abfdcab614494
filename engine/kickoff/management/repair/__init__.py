"""What can be done about runs that have failed, or are on old code."""
