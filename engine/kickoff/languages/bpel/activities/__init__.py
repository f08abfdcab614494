"""From BPEL's activities to the interpreter's."""
