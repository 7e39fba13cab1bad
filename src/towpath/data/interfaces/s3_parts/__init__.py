"""The parts of `s3`."""
