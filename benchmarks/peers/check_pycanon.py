"""Print what pycanon finds in a file, for each of k, l and t that a task asks for. Arguments: file, task as JSON."""

import json
import sys

import pandas as pd
from pycanon import anonymity

table, task = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False), json.loads(sys.argv[2])
quasi, sensitive = task["quasi_identifiers"], [task["sensitive"]]
found = {"k": int(anonymity.k_anonymity(table, quasi))}
if "l" in task:
    found["l"] = int(anonymity.l_diversity(table, quasi, sensitive))
if "t" in task:
    found["t"] = float(anonymity.t_closeness(table, quasi, sensitive))
print(json.dumps(found))
