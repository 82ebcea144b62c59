"""The manual against the schema and the command line."""

import re

import pytest
import typer

from cladon.cli import app
from cladon.protocol.algorithms import AlgorithmSettings
from cladon.protocol.encodings import EncodingSettings
from cladon.protocol.experiment import Experiment, Stop
from cladon.protocol.objectives import ObjectiveSettings
from cladon.protocol.status import HISTORY, RunStatus
from cladon.protocol.substrate import Plane
from cladon.protocol.tasks import TaskSettings
from tests.cluster import ROOT

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
FAMILIES = (TaskSettings, ObjectiveSettings, EncodingSettings, AlgorithmSettings)
CHOICES = [m for f in FAMILIES for m in f.choices.values() if m.__module__.startswith("cladon.")]
MODELS = [Experiment, Stop, Plane, *CHOICES]


def key_rows():
    """(key, default) from each table whose columns begin "Key | Default"."""
    for text in PAGES.values():
        for table in re.findall(r"^\| Key \| Default.*\n\|[-|]+\n((?:\|.*\n)+)", text, re.M):
            for keys, default in re.findall(r"^\|([^|]*)\|([^|]*)\|", table, re.M):
                for key in re.findall(r"`([a-z_]+)", keys):
                    yield key, default.strip()


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.__name__)
def test_every_setting_is_in_the_manual(model):
    named = set(re.findall(r"`\[?([a-z][a-z0-9_-]*)", "\n".join(PAGES.values())))
    assert not model.model_fields.keys() - named
    assert model not in CHOICES or model.model_fields["name"].default in named


def test_every_key_in_the_manual_exists_with_that_default():
    for key, default in key_rows():
        defaults = [m.model_fields[key].default for m in MODELS if key in m.model_fields]
        assert defaults, key
        if re.fullmatch(r"[\d.]+", default):
            assert float(default) in defaults, key


def test_every_reported_figure_is_in_the_manual():
    text = "\n".join(PAGES.values())
    assert not [key for key in (*RunStatus.__annotations__, *HISTORY) if f"`{key}`" not in text]


def test_every_command_is_in_the_manual():
    text = PAGES[ROOT / "docs" / "commands.md"]
    assert not [name for name in typer.main.get_command(app).commands if f"`{name}" not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', PAGES[page]):
        file, _, anchor = target.partition("#")
        path = (page.parent / file).resolve() if file else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
