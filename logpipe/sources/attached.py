"""`follow` as a child of `traffic-sitemap run`.

It prints a line when it has read the logs so far, and stops when its standard input closes. That
also happens if the parent is killed, or has given up the right to signal it.
"""

import _thread
import os
import signal
import sys
import threading
from contextlib import closing

from logpipe.arguments import parse_arguments
from logpipe.errors import Failure, describe, printable
from logpipe.messagelog import send_messages_to
from logpipe.sources.follow import Follower, with_rotated


def main(words: list[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parent = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        options, logs, log_file = parse_arguments(words, "follow")
        send_messages_to(log_file, "sitemap-logpipe follow")
        for log in (file for path in logs for file in with_rotated(path)[-1:]):
            log.open("rb").close()  # Or the service would seem well, and never get a visit.
        with closing(Follower(options, logs)) as follower:
            follower.serve(on_caught_up=lambda: print(file=parent, flush=True))
    except KeyboardInterrupt:
        pass
    except (Failure, OSError) as error:
        print(f"Error: {printable(describe(error))}", file=sys.stderr)
        return error.exit_code if isinstance(error, Failure) else 1
    return 0


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    _thread.interrupt_main(signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
