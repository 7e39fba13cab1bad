"""Starting a real-time stage. Whatever is wrong with it must show here, before it takes a request."""

import gc
import socket
from collections.abc import Sequence

import uvloop

from towpath.data.interfaces import reach
from towpath.data.interfaces.kafka import Kafka
from towpath.data.sources import ListenSettings, SubscribeSettings
from towpath.runner.flow import blaming
from towpath.runner.invocation import Invocation
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.tally import Tally
from towpath.runner.realtime.trial import try_version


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
            try_version(calls, settings)
            listener = Listener(settings, Pipeline(calls, tally, settings.types), tally)
            gc.freeze()
            uvloop.run(listener.serve(sockets))
        else:
            topic, own = reach(source.job.settings), SubscribeSettings.model_validate(source.job.settings)
            from towpath.runner.realtime.subscriber import Subscriber

            assert isinstance(topic, Kafka)
            own.types = topic.settings.types
            try_version(calls, own)
            Subscriber(topic, context.job.live, own.start, Pipeline(calls, tally, own.types), tally).serve()
