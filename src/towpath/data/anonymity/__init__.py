"""k-anonymity, l-diversity and t-closeness. A class is a set of rows that agree in every quasi-identifier.

`recount` measures a table with Polars, and shares nothing with the algorithms but `kinds`, so it can check them.
The algorithms need NumPy, which other runs should not pay for: import `release` only where it is called.
"""
