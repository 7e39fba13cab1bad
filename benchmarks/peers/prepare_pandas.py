"""`prepare` in pandas, as in a usual Dagster or Airflow task."""

import hmac
import os
import sys

import pandas as pd

key = os.environ["TOWPATH_SECRET_PSEUDONYM_KEY"].encode()
rows = pd.read_csv(sys.argv[1], dtype=str, keep_default_na=False)
rows = rows[rows["amount"].astype(float) > 0].drop(columns="name")
emails = rows["email"].str.strip().str.lower()
rows["email"] = emails.map(lambda email: hmac.digest(key, email.encode(), "sha256").hex())
rows["createdAt"] = pd.to_datetime(rows["createdAt"], format="%Y-%m-%dT%H:%M:%SZ").dt.strftime("%d/%m/%Y")
rows.to_csv(sys.argv[2], index=False)
