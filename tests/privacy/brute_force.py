"""k, l and t by their definitions, in exact fractions, and what a label stands for."""

import json
import re
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import accumulate

_NAME = r'"(?:[^"\\]|\\.)*"|(?:(?!\.\.)[^|{}\[\]"])+'


def classes_of(table, quasi_identifiers):
    classes = defaultdict(list)
    for index, key in enumerate(zip(*(table[name] for name in quasi_identifiers), strict=True)):
        classes[key].append(index)
    return list(classes.values())


def diversity(classes, values):
    return min(len({values[row] for row in rows} - {None}) for rows in classes)


def closeness(classes, values, ordered):
    overall = Counter(values)
    scale = sorted(overall, key=lambda value: (value is None, value))

    def distance(rows):
        own = Counter(values[row] for row in rows)
        gaps = [Fraction(own[value], len(rows)) - Fraction(overall[value], len(values)) for value in scale]
        return sum(map(abs, accumulate(gaps))) / max(len(scale) - 1, 1) if ordered else sum(map(abs, gaps)) / 2

    return max(map(distance, classes))


def covers(label, value, key):
    """Whether a label of Mondrian's is true of a value. `key` orders the column, and gives None for a stray."""
    value = value if value and value.strip() else None
    if label == value or label is None:
        return label == value
    if label.rstrip("~") == "*":
        return True
    for low, high, member in re.findall(rf"\[({_NAME})\.\.({_NAME})\]|({_NAME})", label.rstrip("~")):
        if member and _value(member) == value:
            return True
        if low and value and key(value) is not None and key(_value(low)) <= key(value) <= key(_value(high)):
            return True
    return False


def _value(name):
    return None if name == "(blank)" else json.loads(name) if name.startswith('"') else name
