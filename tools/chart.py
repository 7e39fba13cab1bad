"""The README's chart, drawn from the tables of docs/performance.md."""

import re
from math import log2

BARS = [
    # What it is, the peer, how its row starts, and the cells with Towpath's figure and the peer's.
    ("Preparing 20M CSV rows", "hand-written Polars", "20M rows", 1, 2),
    ("A chain of 100 durable steps", "DBOS", "Chain of 100", 1, 2),
    ("200 runs at once", "DBOS", "200 runs", 1, 2),
    ("Real-time requests", "Node-RED", "Real time, 64", 2, 1),
    ("A fan-out of 1,000 steps", "DBOS", "Fan-out of 1,000", 1, 2),
    ("Loading 1,310 tables", "dbt", "A run into a new DuckDB", 1, 2),
    ("Anonymising 1M rows", "anjana", "1M rows, k=10", 2, 1),
]
_LEFT, _DOUBLING, _ROW, _TOP = 380, 66, 28, 46


def chart(page: str) -> str:
    height = _TOP + _ROW * len(BARS) + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}" font-family="sans-serif"'
        ' font-size="14" fill="#212529">',
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        '<text x="16" y="26" font-weight="bold">How many times as fast Towpath is, side by side on two cores</text>',
    ]
    for doublings in range(6):
        x = _LEFT + doublings * _DOUBLING
        parts.append(f'<path d="M{x} {_TOP - 4}V{height - 28}" stroke="#dee2e6"/>')
        parts.append(f'<text x="{x}" y="{height - 10}" text-anchor="middle" fill="#666">{2**doublings}</text>')
    for index, (work, peer, row, ours, theirs) in enumerate(BARS):
        cells = next(line for line in page.splitlines() if line.startswith(f"| {row}")).split("|")[1:]
        ratio, y = _figure(cells[theirs]) / _figure(cells[ours]), _TOP + index * _ROW
        ends = sorted((_LEFT, _LEFT + round(log2(ratio) * _DOUBLING)))
        parts += [
            f'<text x="16" y="{y + 15}">{work} <tspan fill="#666">beside {peer}</tspan></text>',
            f'<rect x="{ends[0]}" y="{y}" width="{ends[1] - ends[0]}" height="20" fill="#0c8599"/>',
            f'<text x="{ends[1] + 6}" y="{y + 15}">{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def _figure(cell: str) -> float:
    """Its last time or rate. Times of a whole process come after those of a call."""
    return float(re.findall(r"([\d,.]+) (?:m?s|requests/s)\b", cell.partition("p99")[0])[-1].replace(",", ""))
