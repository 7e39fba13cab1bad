"""Loads: filling a table of a warehouse, in one transaction with its checks."""
