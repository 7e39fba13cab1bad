import polars as pl
import pytest

from towpath.data.one_pass import one_pass


def failing():
    yield from pl.DataFrame({"k": [1, 2]}).iter_slices(1)
    raise KeyError


def results():
    with one_pass(failing()) as table:
        yield table.collect()


def test_a_failure_of_the_batches_is_raised_as_it_is():
    with pytest.raises(KeyError):
        list(results())


def test_a_reader_that_gives_up_is_not_told_of_it():
    given_up = results()
    assert next(given_up).height == 2
    given_up.close()
