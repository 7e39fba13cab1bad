"""Design, run and monitor data workflows. Write your own services with `towpath.sdk`."""
