"""The reader of WS-BPEL 2.0 and BPEL4WS 1.1 files."""
