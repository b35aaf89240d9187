"""A prefix in an S3 bucket. The keys and the endpoint come from the usual AWS environment."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from botocore.exceptions import ClientError, HTTPClientError, NoCredentialsError
from botocore.exceptions import ConnectionError as NoConnection
from s3fs import S3FileSystem

from emit.publish.remote.backend import TIMEOUT_SEC, Backend

_CHUNK_BYTES = 8 * 2**20
_PAGE_KEYS = 1000
_SLOWEST_BYTES_PER_SEC = 50_000
# A bucket serves a file as the type that it was stored with.
_TYPES = {
    ".atom": "application/atom+xml",
    ".css": "text/css",
    ".gz": "application/gzip",
    ".txt": "text/plain; charset=utf-8",
    ".xml": "application/xml",
}
_KEYS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class Bucket(Backend):
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, prefix.strip("/")
        self.root = f"{bucket}/{self._prefix}".rstrip("/")

    def connect(self) -> None:
        self.fs = S3FileSystem(
            skip_instance_cache=True,
            use_listings_cache=False,
            config_kwargs={
                "connect_timeout": TIMEOUT_SEC / 2,
                "read_timeout": TIMEOUT_SEC,
                "retries": {"total_max_attempts": 1},
            },
        )
        self.fs.retries = 2

    def close(self) -> None:
        self.fs = None  # s3fs closes its connections when the object goes.

    def has_root(self) -> bool:
        # A prefix need not be created. Listing it takes only rights that we need anyway.
        prefix = self._prefix and f"{self._prefix}/"
        try:
            self._list(Prefix=prefix, MaxKeys=1)
        except FileNotFoundError:
            return False
        return True

    def objects(self) -> Iterator[tuple[str, str, int]]:
        """Yield the path, ETag and size of the object at the root, and of all below it."""
        folder = self._prefix and f"{self._prefix}/"
        # Asked apart, since the right to list may be limited to the folder.
        with suppress(PermissionError):
            first = self._list(Prefix=self._prefix, MaxKeys=1).get("Contents", ())
            yield from (self._described(one) for one in first if one["Key"] == self._prefix)
        position: dict[str, str] = {}
        while True:
            page = self._list(Prefix=folder, MaxKeys=_PAGE_KEYS, **position)
            yield from map(self._described, page.get("Contents", ()))
            if not page.get("IsTruncated"):
                return
            position = {"ContinuationToken": page["NextContinuationToken"]}

    def _list(self, **query: object) -> Any:
        return self.fs.call_s3("list_objects_v2", Bucket=self._bucket, **query)

    def _described(self, entry: dict[str, Any]) -> tuple[str, str, int]:
        return f"{self._bucket}/{entry['Key']}", entry.get("ETag", ""), entry["Size"]

    def chunks(self, path: str) -> Iterator[bytes]:
        """Download an object. s3fs fails if it is replaced meanwhile."""
        with self.fs.open(path, "rb", cache_type="none") as file:
            while data := file.read(_CHUNK_BYTES):
                yield data

    def is_down(self, error: Exception) -> bool:
        """Whether the error concerns the whole bucket, so that other requests would fail too."""
        return isinstance(error, NoConnection | HTTPClientError | NoCredentialsError | TimeoutError)

    def store(self, name: str, data: bytes) -> None:
        # Use one request: the parts of an interrupted multipart upload would stay and be billed.
        # The library's own time-outs miss a server that stops reading.
        self.fs.pipe_file(
            self.path(name),
            data,
            ContentType=_TYPES.get(posixpath.splitext(name)[1], "application/octet-stream"),
            chunksize=2**30,
            timeout=2 * TIMEOUT_SEC + len(data) / _SLOWEST_BYTES_PER_SEC,
        )

    def remove_folder(self, path: str) -> None:
        # On AWS a folder vanishes with its last file, but some servers keep empty ones.
        with suppress(OSError):
            self.fs.call_s3("delete_object", Bucket=self._bucket, Key=f"{path.partition('/')[2]}/")

    def explain(self, error: Exception) -> str:
        if isinstance(error, NoCredentialsError):
            return f"no credentials were found. {_KEYS}."
        if isinstance(error, PermissionError):
            return f"access was refused. {_KEYS}, their rights, and the clock."
        if isinstance(error, NoConnection | HTTPClientError):
            return "the server does not answer. Check it, the network and AWS_ENDPOINT_URL."
        if isinstance(error.__cause__, ClientError):
            status = error.__cause__.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            return f"the server answered with status {status}. Look in its log."
        return f"{type(error).__name__}. Check the server and the AWS variables of the environment."
