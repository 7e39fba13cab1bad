"""Stages on the workers of a Dask cluster. Nothing here imports Dask before it is needed."""
