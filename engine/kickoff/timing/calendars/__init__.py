"""Working days, and the slots that follow them."""
