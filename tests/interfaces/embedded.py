from harness import RealServer


class EmbeddedDatabase(RealServer):
    """Files in `folder`, with no server."""

    secrets = {}
    exempt = {
        "test_ping_changes_nothing_and_tells_a_dead_server": "A file has no server. Its own tests ping it.",
        "test_wrong_credentials_are_refused_and_never_shown": "A file has no login.",
        "test_a_cut_while_reading_publishes_nothing_and_a_retry_gets_all": "A file has no connection.",
        "test_a_cut_while_writing_publishes_nothing_and_a_retry_delivers_all": "A file has no connection.",
    }

    def start(self):
        pass
