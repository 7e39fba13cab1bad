import json
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from ports import free_port
from support import eventually, own

from towpath.errors import Conflict, Invalid


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            (web.accepted if (status := web.status) == 200 else web.refused).append(message)
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "600")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as web:
        web.accepted, web.refused, web.status = [], [], 200
        web.url = f"http://127.0.0.1:{web.server_port}/PLANTED"
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        yield web
        web.shutdown()


@pytest.fixture
def mailbox():
    class Inbox(list):
        full = None

        async def handle_RCPT(self, server, session, envelope, address, options):
            if address == self.full:
                return "452 Try again later"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_QUIT(self, server, session, envelope):
            return "421 Closing"

        async def handle_DATA(self, server, session, envelope):
            self.append(envelope)
            return "250 OK"

    port = free_port()
    smtp = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port, server_hostname="localhost")
    inbox.settings = {"to": "ops@example.org", "from": "node@example.org", "host": "127.0.0.1", "port": port}
    smtp.start()
    yield inbox
    smtp.stop()


def alert(name, **keys):
    return {"kind": "alert", "name": name, "workflows": [name]} | keys


def test_a_failure_is_told_by_webhook_and_mail(server, receiver, mailbox):
    email = mailbox.settings | {"security": "none"}
    server.apply({"name": "fails", "steps": [own("boom")]}, alert("fails", webhook=receiver.url, email=email))
    run = server.client.run("fails", wait=True)
    eventually(lambda: receiver.accepted and mailbox)
    assert [(each["event"], each["run"], each["error"]) for each in receiver.accepted] == [
        ("run.failed", run.id, run.error)
    ]
    assert mailbox[0].rcpt_tos == ["ops@example.org"]
    assert b"Subject: [Towpath] fails: failed" in mailbox[0].content


def test_mail_is_not_sent_in_the_clear_unasked(server, mailbox):
    server.apply(alert("clear", email=mailbox.settings, workflows=[]))
    with pytest.raises(Conflict, match="STARTTLS"):
        server.client.test_alert("clear")
    server.client.delete("alert", "clear")
    assert not mailbox


def test_a_deadline_fires_once_even_if_nothing_started(server, receiver):
    steps = [own("gate", settings={"name": "late"})]
    server.apply(
        {"name": "late", "concurrency": 1, "deadline": "200ms", "steps": steps}, alert("late", webhook=receiver.url)
    )
    runs = [server.client.run("late") for _ in range(2)]
    eventually(lambda: len(receiver.accepted) == 2)
    server.write("late", "")
    assert all(run.late for run in server.ended("late", 2))
    texts = {each["run"]: each["text"] for each in receiver.accepted}
    assert "It is queued. 'late' allows 1 run at a time." in texts[runs[1].id]
    assert len([each for each in server.client.deliveries() if each.alert == "late"]) == 2


def test_each_silence_raises_one_alert(server, receiver):
    server.apply(
        {"name": "quiet", "expect_every": "300ms", "steps": [own("note")]}, alert("quiet", webhook=receiver.url)
    )
    eventually(lambda: receiver.accepted)
    time.sleep(1.2)
    assert [each["event"] for each in receiver.accepted] == ["workflow.silent"]
    server.client.run("quiet")
    eventually(lambda: len(receiver.accepted) == 2)


def test_an_instance_falls_silent_but_not_the_workflow_that_it_copies(server):
    table = {"kind": "instances", "name": "mutes", "workflow": "mute", "rows": [{"name": "a"}]}
    server.apply({"name": "mute", "expect_every": "1ms", "steps": [own("note")]}, table)
    silent = eventually(lambda: [each.workflow for each in server.client.overview().silent if "mute" in each.workflow])
    assert silent == ["mutes-a"]


def test_an_alert_outlasts_an_outage_and_a_restart(own_server, receiver):
    server, receiver.status = own_server.up(), 500
    server.client.set_secret("hook", receiver.url)
    server.apply({"name": "fails", "steps": [own("boom")]}, alert("fails", webhook="${secrets.hook}"))
    server.client.run("fails", wait=True)
    assert eventually(lambda: server.client.deliveries()[0].error) == "The answer was HTTP 500."
    server.down(signal.SIGKILL)
    receiver.status = 200
    server.up()
    eventually(lambda: server.client.deliveries()[0].state == "sent")
    assert receiver.accepted == receiver.refused[:1]
    assert "PLANTED" not in server.read("server.log")


def test_a_busy_webhook_is_left_alone_for_as_long_as_it_asks(server, receiver):
    receiver.status = 429
    server.apply({"name": "busy", "steps": [own("boom")]}, alert("busy", webhook=receiver.url))
    began = server.client.run("busy", wait=True).created_at
    [delivery] = eventually(lambda: [each for each in server.client.deliveries() if "429" in (each.error or "")])
    assert (delivery.due_at - began).total_seconds() >= 600


def test_an_alert_has_its_own_words_and_the_facts_of_the_file(server, receiver):
    message = "${workflow.name} v${workflow.version} ${alert.event}: ${batch.name} #${batch.sequence}"
    alert = {"kind": "alert", "name": "words", "workflows": ["told"], "webhook": receiver.url}
    collect = {"uses": "collect", "with": {"path": "told/*.csv", "settle": "1ms", "numbered": r"(\d+)"}}
    steps = [collect, {"uses": "derive", "with": {"columns": {"n": "n * 2"}}}]
    with pytest.raises(Invalid, match=r"'params\.x' is none"):
        server.apply({"name": "told", "steps": steps}, alert | {"message": "${params.x}"})
    server.apply(
        {"name": "told", "steps": steps}, alert | {"message": message + ", ${steps.collect.rows_out}${steps.no.id}"}
    )
    for name, cell in {"1": "1", "2": "1", "4": "2", "5": "x"}.items():
        server.write(f"told/{name}.csv", f"n\n{cell}\n")
    assert server.client.run("told", wait=True).status == "failed"
    eventually(lambda: len(receiver.accepted) == 3)
    told = sorted(receiver.accepted, key=lambda each: each["id"])
    assert [each["text"] for each in told] == [
        "told v1 batch.duplicate: 2.csv #-, --",
        "told v1 batch.gap: 4.csv #2, 1-",
        "told v1 run.failed: 5.csv #-, 2-",
    ]
    assert [(each["batch"]["number"], each["batch"]["size"]) for each in told] == [("2", 4), ("4", 4), ("5", 4)]


def test_a_refused_recipient_is_tried_again_and_the_others_get_one_mail(server, mailbox):
    mailbox.full = "full@example.org"
    email = mailbox.settings | {"security": "none", "to": ["ops@example.org", mailbox.full]}
    server.apply({"name": "partly", "steps": [own("boom")]}, alert("partly", email=email, message="Échec"))
    server.client.run("partly", wait=True)

    def delivery():
        return next(each for each in server.client.deliveries() if each.alert == "partly")

    assert "number 2 (SMTP 452)" in eventually(lambda: delivery().error)
    mailbox.full = None
    eventually(lambda: delivery().state == "sent")
    assert [each.rcpt_tos for each in mailbox] == [["ops@example.org"], ["full@example.org"]]
    assert mailbox[0].content.isascii()
