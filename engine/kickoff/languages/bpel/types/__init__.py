"""What WSDL and XML Schema declare, and the values of those types."""
