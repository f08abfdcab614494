"""From definition files to what is deployed."""
