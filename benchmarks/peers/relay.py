"""One hop of a bare relay: check a signature, spool, commit four times, run a Polars step, sign and pass on."""

import io
import os
import socket
import sqlite3
import sys
from pathlib import Path

import httpx2
import polars as pl
import uvicorn
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def serve(folder: Path, listener: socket.socket, successor: str) -> None:
    public, client = KEY.public_key(), httpx2.AsyncClient(trust_env=False)
    store = sqlite3.connect(folder / "store.db", isolation_level=None)
    store.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (id, state);")

    async def hop(scope, receive, send):
        body, name = (await receive())["body"], os.urandom(8).hex()
        public.verify(bytes.fromhex(dict(scope["headers"])[b"signature"].decode()), body)
        with (folder / name).open("wb", buffering=0) as file:
            file.write(body)
            os.fsync(file.fileno())
        for state in ("received", "started"):
            store.execute("INSERT INTO events VALUES (?, ?)", (name, state))
        rows = pl.read_json(io.BytesIO(body)).with_columns(pl.col("email").str.to_lowercase())
        result = rows.write_json().encode()
        for state in ("processed", "sent"):
            store.execute("INSERT INTO events VALUES (?, ?)", (name, state))
        if successor:
            answer = await client.post(successor, content=result, headers={"signature": KEY.sign(result).hex()})
            answer.raise_for_status()
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"0")]})
        await send({"type": "http.response.body"})

    uvicorn.Server(uvicorn.Config(hop, lifespan="off", log_level="error", interface="asgi3")).run([listener])


if __name__ == "__main__":
    serve(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])), sys.argv[3])
