"""File formats. Each module here defines `FORMAT`."""
