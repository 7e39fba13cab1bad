"""Decoding records that were rejected, one by one and away from their file."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from towpath.data.records.codec import Block, BrokenFile, codec_of
from towpath.data.records.decoding import Decoder, Tables
from towpath.definitions.format import Format
from towpath.sdk import ORIGIN, Step
from towpath.sdk.step import BYTES


def decode_again(
    format: Format, texts: pl.Series, contents: pl.Series, origins: pl.Series, step: Step
) -> Iterator[Tables]:
    """A record whose content is null has been corrected, and its text counts."""
    codec, records = codec_of(format), []
    has_lines = format.layout != "ber" and format.line_end != "none"
    line_end = "\n".encode(format.encoding) if has_lines else b""
    for text, content in zip(texts.fill_null(""), contents, strict=True):
        try:
            if content is None:
                content = bytes.fromhex(text) if format.layout == "ber" else text.encode(format.encoding)
            blocks = list(codec.blocks(iter([content.removesuffix(line_end) + line_end])))
        except (ValueError, BrokenFile):
            blocks = []
        records.append(blocks[0].record(0) if sum(map(len, blocks)) == 1 else None)
    whole = pl.Series(records, dtype=pl.Binary)
    rows = pl.DataFrame([texts.alias("text"), contents.alias(BYTES), origins.alias(ORIGIN)])
    rows = step.reject(rows, whole.is_null(), column=None, reason="it is not one whole record of the format")
    block = Block.of(whole.drop_nulls().to_list(), rows[ORIGIN].to_numpy().astype(np.int64))
    yield Decoder(format, step).read_loose(block)
