"""The small languages inside definitions: `${…}` look-ups, SQL expressions and date patterns. No Polars here."""
