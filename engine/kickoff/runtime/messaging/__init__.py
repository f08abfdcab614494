"""How messages, children's results and replies reach whoever waits for them."""
