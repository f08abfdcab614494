"""What a person can do to a stored instance: resume it, mend it, and move it to another version."""
