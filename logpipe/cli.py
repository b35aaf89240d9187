"""The `sitemap-logpipe` command.

Its imports wait until the signals are set, because Apache may send SIGTERM at any moment.
"""

import os
import signal
import sys
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING, NoReturn

from logpipe.sources import pipe

if TYPE_CHECKING:
    from logpipe.settings.sources import Options


def main() -> NoReturn:
    if sys.argv[1:2] in (["follow"], ["etw"]):
        _serve(sys.argv[1], sys.argv[2:])
    pipe.ignore_stop_signals()
    gather = pipe.enlarge_pipe()
    from logpipe.arguments import parse_arguments
    from logpipe.errors import UsageError

    try:
        arguments = parse_arguments(sys.argv[1:])
    except UsageError as error:
        print(f"sitemap-logpipe: {error}", file=sys.stderr, flush=True)
        # Exiting with the server's pipe unread would hang the site.
        if not sys.stdin.isatty():
            for _ in pipe.read_pipe(gather=gather):
                pass
        sys.exit(error.exit_code)
    try:
        stored = _consume(arguments.options, pipe.read_pipe(gather=gather))
    except KeyboardInterrupt:
        stored = False
    # Not sys.exit: the keeper thread may be stuck on the disk.
    os._exit(0 if stored else 1)


def _serve(command: str, words: list[str]) -> NoReturn:
    """No web server waits on these commands, so they may refuse to start, and stop when told."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    from logpipe.arguments import parse_arguments
    from logpipe.errors import Failure, describe, printable
    from logpipe.messagelog import send_messages_to

    try:
        options, logs, log_file = parse_arguments(words, command)
        send_messages_to(log_file, f"sitemap-logpipe {command}")
        if command == "etw":
            from logpipe.sources.etw import Bridge
            from logpipe.sources.trace import require_windows

            require_windows()
            Bridge(options).serve()
        else:
            from logpipe.sources.follow import Follower

            with closing(Follower(options, logs)) as follower:
                follower.serve()
    except KeyboardInterrupt:
        pass
    except (Failure, OSError) as error:
        print(f"sitemap-logpipe: {printable(describe(error))}", file=sys.stderr)
        sys.exit(error.exit_code if isinstance(error, Failure) else 1)
    sys.exit(0)


def _consume(options: "Options", feed: Iterable[bytes]) -> bool:
    import gc

    from logpipe.sources.consumer import Consumer

    consumer = Consumer(options)
    consumer.start()
    # The many small tuples of rows hold no cycles, and would set the collector off all the time.
    gc.freeze()
    gc.set_threshold(100_000)
    try:
        for data in feed:
            consumer.feed(data)
    finally:
        stored = consumer.close()
    return stored
