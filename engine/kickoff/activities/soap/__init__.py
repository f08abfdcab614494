"""SOAP envelopes, and the activity that sends one."""
