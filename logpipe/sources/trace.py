"""A real-time trace of IIS's logging events: all that is asked of pywintrace and of Windows."""

import ctypes
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from logpipe.errors import Failure, UsageError
from logpipe.formats.events import PROVIDER_GUID, PROVIDER_NAME

OnEvent = Callable[[int, int, bytes], None]  # id, version, payload

_PROVIDER = uuid.UUID(PROVIDER_GUID).bytes_le
_ANY_KEYWORD = 2**64 - 1
# A buffer must hold the largest event, 64 KiB. Together they ride out a pause in the reading.
_BUFFER_KIB = 128
_MAX_BUFFERS = 256
_DRAIN_SEC = 5
_REFUSAL_SEC = 0.2
_INVALID_HANDLES = (2**64 - 1, 2**32 - 1)  # of a 64-bit and a 32-bit process


def require_windows() -> None:
    if sys.platform != "win32":
        raise UsageError(
            "etw reads IIS's events, so it runs only on Windows. "
            "Here, use follow or ingest on IIS's log files."
        )


class Trace:
    """Runs from its creation until `stop`. `on_event` is called on a thread of pywintrace's."""

    def __init__(self, name: str, on_event: OnEvent) -> None:
        import etw  # It loads only on Windows.

        self._etw, self._name, self._on_event = etw, name, on_event
        provider = etw.ProviderInfo(
            PROVIDER_NAME, etw.GUID(f"{{{PROVIDER_GUID}}}"), any_keywords=_ANY_KEYWORD
        )
        properties = etw.etw.TraceProperties(_BUFFER_KIB, max_buffers=_MAX_BUFFERS)
        properties.get().contents.FlushTimer = 1
        # Not etw.ETW, whose stop() leaves the thread running if the trace has died.
        self._reader = etw.etw.EventConsumer(
            name, self._deliver, callback_data_flag=etw.common.RETURN_RAW_UNFORMATTED_DATA
        )
        # A trace outlives a process that was killed.
        self._control(etw.evntrace.EVENT_TRACE_CONTROL_STOP)
        try:
            etw.etw.EventProvider(name, properties, [provider]).start()
            self._reader.start()
            self._check_reader()
        except OSError as error:
            self._control(etw.evntrace.EVENT_TRACE_CONTROL_STOP)
            remedy = (
                "Run as an administrator, as a service account, or in Performance Log Users."
                if isinstance(error, PermissionError)
                else "List the machine's traces with: logman query -ets"
            )
            cause = str(error.strerror).rstrip(".")
            raise Failure(f"the trace {name} could not start: {cause}. {remedy}") from error

    def _check_reader(self) -> None:
        """pywintrace raises nothing when Windows won't open the trace, or won't deliver from it."""
        reader = self._reader
        if reader.trace_handle.value in _INVALID_HANDLES:
            reader.end_capture.set()
            # Starting its thread has overwritten the error, so Windows is asked again.
            self._etw.evntrace.OpenTraceW(ctypes.byref(reader.trace_logfile))
            if sys.platform == "win32" and ctypes.GetLastError():
                raise ctypes.WinError()
            raise OSError(0, "Windows would not open it for reading")
        reader.process_thread.join(_REFUSAL_SEC)
        if not reader.process_thread.is_alive():
            with suppress(OSError):
                reader.stop()
            raise PermissionError(0, "Windows would not deliver its events")

    def poll(self) -> int | None:
        """How many events Windows has dropped since the start, or None if the trace is dead."""
        # Windows is asked too: the thread keeps turning when someone else stops the trace.
        lost = self._control(self._etw.evntrace.EVENT_TRACE_CONTROL_QUERY)
        return lost if self._reader.process_thread.is_alive() else None

    def stop(self) -> int | None:
        """Deliver what is buffered. Returns the last count of dropped events, if there is one."""
        self._reader.end_capture.set()
        lost = self._control(self._etw.evntrace.EVENT_TRACE_CONTROL_STOP)
        self._reader.process_thread.join(_DRAIN_SEC)
        with suppress(OSError):
            self._reader.stop()
        return lost

    def _control(self, code: int) -> int | None:
        # pywintrace's own query() and control_stop() drop the status.
        api, properties = self._etw.evntrace, self._etw.etw.TraceProperties()
        if api.ControlTraceW(api.TRACEHANDLE(0), self._name, properties.get(), code):
            return None
        counters = properties.get().contents
        # Windows doesn't tell how many events a lost buffer held, so it counts as one.
        return int(counters.EventsLost + counters.RealTimeBuffersLost)

    def _deliver(self, event: tuple[int, Any]) -> None:
        record = event[1].contents
        header = record.EventHeader
        # Windows adds events about the trace itself.
        if bytes(header.ProviderId) == _PROVIDER:
            payload = ctypes.string_at(record.UserData, record.UserDataLength)
            self._on_event(header.EventDescriptor.Id, header.EventDescriptor.Version, payload)
