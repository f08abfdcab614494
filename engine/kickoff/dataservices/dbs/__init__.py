"""WSO2's .dbs files."""
