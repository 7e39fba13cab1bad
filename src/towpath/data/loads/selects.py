"""A load's SQL, with a value for each look-up in it."""

from datetime import datetime

from towpath.data.evaluation import constant_of
from towpath.data.loads.warehouse import Select
from towpath.sdk.settings import LoadQuery

_TIMES = (["lookup", "run.scheduled_at"], ["lookup", "run.created_at"])


def select_of(query: LoadQuery) -> Select:
    _, sql, nodes = query.tree
    values = ((node, constant_of(node, query.values)) for node in nodes)
    return Select(sql, [datetime.fromisoformat(value) if node in _TIMES else value for node, value in values])
