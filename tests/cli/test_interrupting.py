import sys
from contextlib import suppress
from itertools import count
from threading import Thread

import pytest

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.home import Home


def interrupted_at(point, work):
    """Whether `work` came as far as that point. Python looks for signals on entering a function and after a builtin."""
    points = count()

    def interrupt(frame, event, argument):
        if event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):  # Raising it also removes the hook.
        sys.setprofile(interrupt)
        work()
        sys.setprofile(None)
    return next(points) > point


# Work that was interrupted before it began is never awaited, and Python drops an interrupt in a finaliser.
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_the_command_s_own_node_still_answers_wherever_ctrl_c_strikes(tmp_path):
    home = Home(tmp_path)
    home.create()
    client = Client(transport=(transport := EmbeddedTransport(home)))
    answers, ended = [client.users()], []

    def interrupt_everywhere():
        while interrupted_at(len(answers) - 1, client.users):
            answers.append(client.users())
        ended.append(True)

    # In a thread, so that a deadlock fails the test and does not hang it.
    thread = Thread(target=interrupt_everywhere, daemon=True)
    thread.start()
    thread.join(60)
    assert ended, f"No answer after an interrupt at point {len(answers) - 1}."
    transport.close()
    assert len(answers) > 20
    assert all(each == [] for each in answers)
