"""Named SQL operations: their model, their files, and running them."""
