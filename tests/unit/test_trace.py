"""The failures that pywintrace keeps to itself."""

import ctypes
import sys
from unittest.mock import MagicMock

import pytest

from logpipe.errors import Failure
from logpipe.sources.trace import Trace


@pytest.mark.parametrize(
    ("handle", "cause"), [(2**64 - 1, "not open"), (2**32 - 1, "not open"), (1, "not deliver")]
)
def test_a_trace_that_cannot_be_read_fails_to_start_and_is_stopped(monkeypatch, handle, cause):
    monkeypatch.setitem(sys.modules, "etw", etw := MagicMock())
    reader = etw.etw.EventConsumer.return_value
    reader.trace_handle, reader.trace_logfile = ctypes.c_ulonglong(handle), ctypes.c_int()
    reader.process_thread.is_alive.return_value = False
    with pytest.raises(Failure, match=f"could not start: Windows would {cause}"):
        Trace("ours", print)
    assert etw.evntrace.ControlTraceW.call_count == 2  # a leftover, and then this one
