"""The expression languages, behind the interpreter's protocol."""
