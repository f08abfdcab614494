"""What the clients of a WSO2 server send and expect, for the services that come from `.dbs` files."""
