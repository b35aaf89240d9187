"""Lists and downloads the logs in a bucket. The ledger knows which of them have been read."""

import gc
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, cast

from emit.publish.remote.folder import RemoteError, open_remote
from logpipe.errors import UsageError, printable
from logpipe.sources.logfile import LogObject, StoreDown, UnreadableLog

if TYPE_CHECKING:
    from emit.publish.remote.s3 import Bucket

_COLLECT_EVERY = 100


@contextmanager
def logs_in_bucket(url: str) -> Iterator[list[LogObject]]:
    """List the objects at or below a URL. They can be downloaded until the `with` block ends."""
    if not url.lower().startswith("s3://"):
        raise UsageError(
            f"Logs are not read from {printable(url.partition(':')[0], 20)}:// URLs. "
            "Name a file, a folder or s3://BUCKET/PREFIX/, or pipe the log to -."
        )
    with open_remote(url) as remote:
        bucket = cast("Bucket", remote.backend)
        downloads = _Downloads(bucket)
        with remote.as_remote_error(""):
            logs = [
                LogObject(f"s3://{path}", f"{etag} {size}", size, downloads.chunks)
                for path, etag, size in bucket.objects()
                if size and posixpath.basename(path)[:1] not in ("", ".")
            ]
        if not logs:
            raise RemoteError(f"{remote.label}: no log is there or below it. Check the prefix.")
        yield logs


class _Downloads:
    def __init__(self, bucket: "Bucket") -> None:
        self._bucket, self._numbers = bucket, count(1)

    def chunks(self, url: str) -> Iterator[bytes]:
        # Ingest turns the collector off, and each request leaves cycles behind.
        if next(self._numbers) % _COLLECT_EVERY == 0:
            gc.collect()
        try:
            yield from self._bucket.chunks(url.removeprefix("s3://"))
        except Exception as error:  # The libraries share no base class.
            cause = self._bucket.explain(error).removesuffix(".")
            if isinstance(error, FileNotFoundError):
                cause = "it was deleted after the bucket was listed"
            raise (StoreDown if self._bucket.is_down(error) else UnreadableLog)(cause) from None
