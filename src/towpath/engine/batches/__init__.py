"""Running a workflow that collects: one run for each file, and one commit for each run, in order."""
