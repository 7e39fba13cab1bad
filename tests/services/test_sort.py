from typing import Any

import pytest
from support import Project

ROWS = "id,size,code\na,10,b\nb,,10\nc,1.10,9\nd,9,b\ne,1.1,\n"


@pytest.mark.parametrize(
    ("settings", "order"),
    [
        ({"by": ["Size"]}, "cedab"),
        ({"by": ["size"], "descending": True}, "adceb"),
        ({"by": ["size", "id"], "descending": ["id"]}, "ecdab"),
        ({"by": ["code", "size"], "as_text": ["code"]}, "bcdae"),
    ],
)
def test_order_is_stable_with_blanks_last(project: Project, settings: dict[str, Any], order: str) -> None:
    header, *lines = ROWS.splitlines()
    by_id = {line[0]: line for line in lines}
    result = project.transform([{"uses": "sort", "with": settings}], ROWS)
    assert result.splitlines() == [header, *(by_id[each] for each in order)]


@pytest.mark.parametrize(
    ("settings", "data", "advice"),
    [
        ({"by": ["code"]}, ROWS, "`types`"),
        ({"by": ["size"]}, "id;size\na;10,5\nb;9,5\n", "`decimal`"),
        ({"by": ["id"], "descending": ["size"]}, ROWS, "not in `by`"),
    ],
)
def test_an_unclear_order_is_refused(project: Project, settings: dict[str, Any], data: str, advice: str) -> None:
    assert advice in project.error([{"uses": "sort", "with": settings}], data)
