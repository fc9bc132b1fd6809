"""Every dataset that a command opens is closed, once, when the command is done."""

from pathlib import Path

import pytest

import vtbench
from tests import make

OTB = "--dataset otb --data-root boxes"


@pytest.fixture
def events(monkeypatch):
    """The datasets that are opened, and those that are closed."""
    opened, closed = [], []
    create = vtbench.Dataset.create.__func__

    def create_and_note(cls, *arguments, **context):
        opened.append(create(cls, *arguments, **context))
        return opened[-1]

    monkeypatch.setattr(vtbench.Dataset, "create", classmethod(create_and_note))
    monkeypatch.setattr(vtbench.Dataset, "close", lambda dataset: closed.append(dataset))
    return opened, closed


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"run --tracker static {OTB} --no-report", 0),
        (f"run --tracker static {OTB} {OTB}", 2),
        (f"run --tracker static {OTB} --dataset demo:wrong=1", 2),
        (f"import exported --format boxes --tracker t {OTB} --no-report", 0),
        (f"import exported --format boxes --tracker t {OTB} --sequence z", 2),
        (f"train sam-pm {OTB}", 2),
        ("report run", 0),
        ("compare run run --protocol vot", 0),
        ("compare run --protocol vot --save-baseline b.json", 0),
        ("show run --sequence a --out a.png", 0),
        ("datasets check otb --data-root boxes", 0),
        ("datasets download demo", 0),
        ("doctor", 0),
    ],
)
def test_commands_close_their_datasets(cli, box_data, events, command, status):
    opened, closed = events
    if command.startswith(("import", "report", "compare", "show")):
        make.run("static", box_data, debug=True)
        vtbench.export("run", format="boxes", out=Path("exported"))
        opened.clear()
        closed.clear()
    outcome = cli(*command.split())
    assert outcome.code == status, outcome.err
    assert opened
    assert sorted(map(id, closed)) == sorted(map(id, opened))
