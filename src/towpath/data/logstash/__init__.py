"""Writing a Logstash pipeline from resources, and running the user's Logstash on it."""
