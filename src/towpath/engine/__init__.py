"""Runs plans. It knows stages and jobs, and none of the kinds that plans are made from."""
