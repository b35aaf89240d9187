"""The commands without the second that starting Python costs, for tests of many generations."""

import io
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from emit.cli.app import app, main


def traffic_sitemap(*args) -> subprocess.CompletedProcess[str]:
    """Through the console script's own function, so errors become messages and exit codes."""
    words, out, err = ["traffic-sitemap", *map(str, args)], io.StringIO(), io.StringIO()
    with (
        patch("sys.argv", words),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ending,
    ):
        main()
    return subprocess.CompletedProcess(words, ending.value.code, out.getvalue(), err.getvalue())


def run(config, command, *args):
    words = [command, *map(str, args), "--config", str(config)]
    return CliRunner().invoke(app, words, catch_exceptions=False)


def emit(config, *args) -> str:
    """One generation, which must publish and warn of nothing. Returns its summary."""
    done = run(config, "emit", *args)
    assert (done.exit_code, done.stderr) == (0, ""), done.output
    return done.stdout
