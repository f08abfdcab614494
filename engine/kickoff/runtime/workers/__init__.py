"""What performs calls, and watches their time."""
