"""The checks that work even if the node cannot be opened. They block."""

import json
import os
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from towpath.errors import TowpathError
from towpath.home import Home
from towpath.node.doctor.findings import failed, ok, refused, some_of, warning
from towpath.spool import SpoolPlace
from towpath.store.opening import connect
from towpath.views.maintenance import Check

_LEAST_FREE, _AMPLE_FREE = 100 * 10**6, 10**9
_MOST_SKEW_SECONDS = 2
_NOTICE = timedelta(days=30)


def check_machine(home: Home) -> list[Check]:
    return [_permissions(home), _disk(home), *_store(home), *_certificates(home)]


def _permissions(home: Home) -> Check:
    if not os.access(home.path, os.R_OK | os.W_OK | os.X_OK):
        return failed("home", f"{home.path} cannot be written.", "Run Towpath as the user who owns it.")
    keys = home.path / "keys"
    private = [keys, *keys.glob("node.key*"), home.store_file, home.path / "spool"]
    if exposed := [str(path) for path in private if path.exists() and path.stat().st_mode & 0o077]:
        return failed("home", f"Other users have access to {some_of(exposed)}.", f"chmod go= {shlex.join(exposed)}")
    if home.path.stat().st_mode & 0o022:
        return failed("home", f"Other users can change {home.path}.", f"chmod go= {shlex.quote(str(home.path))}")
    return ok("home", f"The keys and data in {home.path} are private.")


def _disk(home: Home) -> Check:
    folders = [home.path]
    with suppress(TowpathError):  # The spool's own check says so.
        folders.append(Path(SpoolPlace.from_environment(home.path).location))
    free, folder = min((shutil.disk_usage(each).free, each) for each in folders if each.is_dir())
    finding = f"{free / 10**9:,.1f} GB are free in {folder}."
    if free >= _AMPLE_FREE:
        return ok("disk", finding)
    advice = "Make room, or shorten `older_than` in the workflow towpath-clean-up."
    return (failed if free < _LEAST_FREE else warning)("disk", finding, advice)


def _store(home: Home) -> Iterator[Check]:
    try:
        with closing(connect(home.store, patience=60)) as store:
            store.maintain(check=True, compact=False)
            yield ok(
                "store", f"{store.name} has this Towpath's version, is sound, and takes {store.size() / 1e6:,.1f} MB."
            )
            if home.database_url:
                before, theirs, after = time.time(), float(store.rows(f"SELECT {store.now}")[0][0]), time.time()
                yield _clock(max(before - theirs, theirs - after, 0))
    except TowpathError as error:
        yield refused("store", error, "Check TOWPATH_DATABASE_URL, or restore a backup.")


def _clock(skew: float) -> Check:
    if skew <= _MOST_SKEW_SECONDS:
        return ok("clock", "It agrees with the database's.")
    advice = "Synchronise both with NTP. Schedules and the expiry of tokens follow the active server's clock."
    return failed("clock", f"It differs from the database's by {skew:,.0f} s.", advice)


def _certificates(home: Home) -> Iterator[Check]:
    with suppress(FileNotFoundError):
        if pem := json.loads(home.server_note.read_text()).get("certificate"):
            yield _expiry("certificate", "--tls-cert", pem.encode(), "Renew it, and restart the server.")
    if folder := os.environ.get("TOWPATH_CERTIFICATES"):
        advice = "Make new ones with `towpath cluster certificates`, and restart scheduler, workers and server."
        try:
            chain = b"\n".join(Path(folder, name).read_bytes() for name in ("ca.pem", "server.pem"))
        except OSError as error:
            yield failed("cluster certificates", f"{error.filename}: {error.strerror}.", "Check TOWPATH_CERTIFICATES.")
        else:
            yield _expiry("cluster certificates", folder, chain, advice)


def _expiry(name: str, place: str, pem: bytes, advice: str) -> Check:
    try:
        end = min(each.not_valid_after_utc for each in x509.load_pem_x509_certificates(pem))
    except ValueError:
        return failed(name, f"{place} holds no certificate in PEM.", advice)
    if (left := end - datetime.now(UTC)) < timedelta():
        return failed(name, f"The certificate of {place} has expired on {end:%Y-%m-%d}.", advice)
    finding = f"The certificate of {place} is valid until {end:%Y-%m-%d}."
    return warning(name, finding, advice) if left < _NOTICE else ok(name, finding)
