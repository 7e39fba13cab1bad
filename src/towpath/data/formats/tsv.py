"""CSV with tabs."""

from towpath.data.formats.csv import delimited

EXTENSIONS = (".tsv", ".tab")
FORMAT = delimited("tsv", "\t")
