"""The place that `collect` takes files from: its settings, and listing, fetching and archiving there."""
