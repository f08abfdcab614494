"""What users can ask for. Each change is recorded here, once for all front ends."""
