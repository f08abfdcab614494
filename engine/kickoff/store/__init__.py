"""Our tables, and every statement on them."""
