"""The web console: pages, REST and SOAP."""
