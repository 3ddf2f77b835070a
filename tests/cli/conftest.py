import shlex

import pytest

from bitkin.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and checks its exit status."""

    def run(line, status=0):
        try:
            assert main(shlex.split(line)) == status
        except SystemExit as stop:
            assert stop.code == status  # noqa: PT017
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run
