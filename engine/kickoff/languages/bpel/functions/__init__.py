"""The XPath functions that servers add."""
