"""Taking part in Prometheus-X service chains, from behind a connector."""
