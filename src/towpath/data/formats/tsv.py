"""CSV with tabs."""

from towpath.data.formats.csv import delimited

FORMAT = delimited("tsv", "\t")
