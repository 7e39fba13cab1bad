"""Anonymise a file with anjana, and print the seconds that the call took. Arguments: source, target, task as JSON."""

import json
import sys
import time

import pandas as pd
from anjana import anonymity

source, target, task = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
quasi, sensitive, k = task["quasi_identifiers"], task["sensitive"], task["k"]
table = pd.read_csv(source, skipinitialspace=True, usecols=[*quasi, sensitive])
hierarchies = {name: dict(pd.read_csv(path, header=None)) for name, path in task["hierarchies"].items()}
percent = task["suppression_limit"] * 100

since = time.perf_counter()
if "l" in task:
    result = anonymity.l_diversity(table, [], quasi, sensitive, k, task["l"], percent, hierarchies)
elif "t" in task:
    result = anonymity.t_closeness(table, [], quasi, sensitive, k, task["t"], percent, hierarchies)
else:
    result = anonymity.k_anonymity(table, [], quasi, k, percent, hierarchies)
elapsed = time.perf_counter() - since

result[[*quasi, sensitive]].to_csv(target, index=False)
print(elapsed)
