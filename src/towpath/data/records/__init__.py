"""Records in the layout of a `kind: format`: `decoding` reads them from bytes, and `encoding` writes them."""
