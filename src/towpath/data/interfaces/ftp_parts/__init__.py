"""The parts of `ftp`."""
