"""Text files as blocks of UTF-8, whatever their encoding."""

import codecs
from collections.abc import Callable, Iterator

from towpath.data.formats import compression
from towpath.data.formats.contract import FormatSettings, Source, Target
from towpath.data.formats.limits import MAX_RECORD_BYTES
from towpath.errors import StepError


def undecodable(where: str, settings: FormatSettings) -> StepError:
    return StepError(
        f"{where}: the text is not {settings.encoding or 'UTF-8'}. Set `encoding` to the file's own, such as cp1252"
        " (Excel on Windows) or utf-16. If the file is not text, set `format` or `compression`."
    )


def is_utf8(settings: FormatSettings) -> bool:
    return settings.encoding is None or codecs.lookup(settings.encoding).name == "utf-8"


def utf8_chunks(source: Source, settings: FormatSettings) -> Iterator[bytes]:
    """The text without its BOM. What is UTF-8 already is not checked here, since every parser does that."""
    chunks: Iterator[bytes] = compression.chunks(source, settings)
    if not is_utf8(settings):
        chunks = _transcoded(chunks, source, settings)
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    if b"\0" in first[:4] and b"\0" in first[2:6]:  # UTF-16 without a BOM passes for UTF-8.
        raise undecodable(f"{source.name}, line 1", settings)
    yield first
    yield from chunks


def _transcoded(chunks: Iterator[bytes], source: Source, settings: FormatSettings) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(settings.encoding or "utf-8")()
    offset = 0
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).encode()
            offset += len(chunk)
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        raise undecodable(f"{source.name}, byte {offset + getattr(error, 'start', 0) + 1:,}", settings) from None


def line_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end with a line end. The exception is a line beyond the limit, for the caller to refuse."""
    rest = b""
    for chunk in chunks:
        # A CR at the very end may be half of a CRLF.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end == len(chunk) and not rest:
            yield chunk
        elif end:
            yield b"".join((rest, memoryview(chunk)[:end]))
            rest = chunk[end:]
        elif len(rest := rest + chunk) > MAX_RECORD_BYTES:
            yield rest
            rest = b""
    if rest:
        yield rest + b"\n"


def utf8_writer(target: Target, settings: FormatSettings) -> Callable[[bytes | memoryview], object]:
    """Takes whole characters in UTF-8, and writes them in the target's encoding."""
    if is_utf8(settings):
        return target.file.write
    write = text_writer(target, settings)
    return lambda text: write(str(text, "utf-8"))


def text_writer(target: Target, settings: FormatSettings) -> Callable[[str], None]:
    encoder = codecs.getincrementalencoder(settings.encoding or "utf-8")()
    lines = 0

    def write(text: str) -> None:
        nonlocal lines
        try:
            target.file.write(encoder.encode(text))
        except UnicodeEncodeError as error:
            line = lines + text.count("\n", 0, error.start) + 1
            raise StepError(
                f"{target.name}, line {line}: {settings.encoding} lacks one of the characters. Set `encoding` to utf-8."
            ) from None
        lines += text.count("\n")

    return write
