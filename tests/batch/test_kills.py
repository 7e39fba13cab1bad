from crash_points import survives
from soak_batches import BatchSoak


def test_a_few_random_kills_lose_and_double_no_record(own_server):
    soak = BatchSoak(own_server, seed=3)
    assert soak.run(kills=6)["server"] >= 3
    soak.check()


def test_a_command_that_is_killed_midway_is_finished_by_the_next(tmp_path):
    assert survives(tmp_path, "kill", 20, with_table=True)
