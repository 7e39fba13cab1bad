"""One FTP session: its login, its commands and its data connections."""

import ftplib
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from towpath.data.interfaces.base.folder_tree import Refused
from towpath.data.interfaces.base.network import verifying_context
from towpath.definitions.fields import seconds
from towpath.errors import StepError

if TYPE_CHECKING:
    from towpath.data.interfaces.ftp import FtpSettings

_IDLE_SECONDS = 10
_LOST = ("421", "425", "426")
_ADVICE = {
    "452": "Its disk may be full",
    "552": "The quota may be used up",
    "522": "It does not accept the data connection's TLS",
    "553": "It does not allow the name. Check `path`",
}


class Reply(Refused):
    def __init__(self, text: str) -> None:
        self.code, self.finds_no_files = text[:3], "no files" in text.lower()
        advice = _ADVICE.get(self.code, "Check `path`, and what `user` may do there")
        super().__init__(f"it answered {self.code}. {advice}", passing=self.code.startswith("4"))

    @property
    def is_unknown_command(self) -> bool:
        return self.code in ("500", "502", "504")


class Connection(ftplib.FTP_TLS):
    # Or a server could point the worker at any host that it can reach.
    trust_server_pasv_ipv4_address = False

    def __init__(self, settings: "FtpSettings", server: str) -> None:
        context = verifying_context(settings.ca_file) if settings.tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # Latin-1 takes any bytes, so no greeting can fail to decode. `putline` sends UTF-8 all the same.
        super().__init__(context=context, timeout=seconds(settings.timeout), encoding="latin-1")
        try:
            with _or_else(f"{server} refused the connection in its greeting. The server's log has more."):
                self.connect(settings.host, settings.port)
            assert self.sock
            # It is silent during a transfer, and a firewall may forget it.
            self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._log_in(settings, server)
            with suppress(Reply):
                self.sendcmd("OPTS UTF8 ON")
            self.voidcmd("TYPE I")
        except BaseException:
            self.close()
            raise

    def _log_in(self, settings: "FtpSettings", server: str) -> None:
        no_tls = f"{server} offers no TLS for {{}}. On a network that you trust, set `tls: false`."
        if settings.tls:
            with _or_else(no_tls.format("the login")):
                self.auth()
        with _or_else(f"{server} refused the login. Check `user`, `password` and `tls`."):
            self.login(settings.user, settings.password or "", secure=False)
        if settings.tls:
            with _or_else(no_tls.format("the data")):
                self.prot_p()

    def putline(self, line: str) -> None:
        if {"\r", "\n", "\0"} & set(line):
            raise StepError("FTP cannot carry a line break in a file's name, `user` or `password`. Remove it.")
        super().putline(line.encode().decode("latin-1"))

    def getresp(self) -> str:
        try:
            return super().getresp()
        except (ftplib.error_perm, ftplib.error_temp) as error:
            raise (ConnectionError() if str(error).startswith(_LOST) else Reply(str(error))) from None
        finally:
            self._heard = time.monotonic()

    @contextmanager
    def transfer(self, command: str) -> Iterator[socket.socket]:
        """The end of the data proves nothing, so leaving waits for the server's word. Any other exit hangs up."""
        data, began = ftplib.FTP.ntransfercmd(self, command)[0], time.monotonic()
        try:
            if isinstance(self.sock, ssl.SSLSocket):
                # Servers demand the session, as proof that the data connection is from whoever logged in.
                data = self.context.wrap_socket(data, server_hostname=self.host, session=self.sock.session)
            yield data
            if isinstance(data, ssl.SSLSocket):
                with suppress(OSError):  # Some servers just close.
                    data.unwrap()
        except BaseException:
            self.close()  # Servers differ in how many replies an abandoned transfer gets.
            raise
        finally:
            data.close()
        confirmation, self._heard = self.voidresp(), began  # It may have been sent long ago.
        # Pure-FTPd ends a listing at 10,000 names, and calls that a success.
        if "output truncated" in confirmation.lower():
            raise Refused("it lists only a part of a large folder. Move files away, or raise its `LimitRecursion`")

    @property
    def is_open(self) -> bool:
        """Servers hang up on a session that is idle, as it is while a step works on the last file."""
        if self.sock and time.monotonic() - self._heard > _IDLE_SECONDS:
            try:
                with suppress(Reply):
                    self.sendcmd("NOOP")
            except (OSError, EOFError):
                self.close()
        return self.sock is not None


@contextmanager
def _or_else(message: str) -> Iterator[None]:
    try:
        yield
    except Reply as reply:
        raise StepError(message, retryable=reply.passing) from None
