"""XPath, as BPEL uses it."""
