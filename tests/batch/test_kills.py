from soak_batches import BatchSoak


def test_a_few_random_kills_lose_and_double_no_record(own_server):
    soak = BatchSoak(own_server, seed=3)
    assert soak.run(kills=6)["server"] >= 3
    soak.check()
