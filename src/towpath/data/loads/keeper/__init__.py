"""The process that keeps a DuckDB file open while loads run.

One process at a time can write a file, and opening and closing it takes far longer than a small load. So workers send
their statements to its keeper, which runs each load's transaction in a thread. The first load starts it. It leaves
when a run has no more loads, when another job wants the file, or when it has been idle for a moment.
"""
