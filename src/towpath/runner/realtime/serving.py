"""Starting a real-time stage. Whatever is wrong with it must show here, before it takes a request."""

import gc
import socket
from collections.abc import Sequence

import msgspec
import uvloop

from towpath.data.interfaces import reach
from towpath.data.interfaces.kafka import Kafka
from towpath.data.sources import ListenSettings, SourceSettings, SubscribeSettings
from towpath.errors import StepError
from towpath.runner.context import Workplace
from towpath.runner.flow import blaming
from towpath.runner.invocation import Invocation
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.request import MALFORMED, Request
from towpath.runner.realtime.tally import Tally


def serve(calls: list[Invocation], sockets: Sequence[socket.socket]) -> None:
    """The calls of the steps that take part, the source's first."""
    source = calls[0].step
    context, listens = source.context, source.job.function.endswith(":listen")
    assert context.job.live
    tally = Tally(context.workplace, tells_callers=listens)
    with blaming(source):
        if listens:
            from towpath.runner.realtime.listener import Listener

            settings = ListenSettings.model_validate(source.job.settings)
            _try_example(calls, settings)
            listener = Listener(settings, Pipeline(calls, tally, settings.types), tally)
            gc.freeze()
            uvloop.run(listener.serve(sockets))
        else:
            topic, own = reach(source.job.settings), SubscribeSettings.model_validate(source.job.settings)
            from towpath.runner.realtime.subscriber import Subscriber

            assert isinstance(topic, Kafka)
            own.types = topic.settings.types
            _try_example(calls, own)
            Subscriber(topic, context.job.live.workflow, own.start, Pipeline(calls, tally, own.types), tally).serve()


def _try_example(calls: list[Invocation], settings: SourceSettings) -> None:
    """As in a dry run, it reaches no sink and no other system."""
    if settings.example is None:
        return
    source = calls[0].step
    place = source.context.workplace
    unheard = Tally(Workplace(place.home, place.spool, lambda message: None), tells_callers=False)
    harmless = [call for call in calls if not call.step.job.real_runs_only]
    request = Request(source.origin("the example", "request") + 1, msgspec.json.encode(settings.example))
    for call in calls:
        call.step.dry_run = True
    Pipeline(harmless, unheard, settings.types).take([request])
    for call in calls:
        call.step.dry_run = False
    if request.status >= MALFORMED:
        raise StepError(f"Its `example` does not get through. {request.answer}")
