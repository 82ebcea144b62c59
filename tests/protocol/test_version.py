import runpy
import sys

import pytest

import cladon
from cladon.protocol.version import version_of
from cladon.workers.catalog import Catalog

FILES = {
    "script.py": """
import cladon, numpy as np
import rules
from game.board import SIZE
DATA, UNUSED = np.arange(3), 1
TABLE = {"a": 1}
TABLE["b"] = 2
GAME, played = [], 0
class Judge:
    def mark(self, x): return x * 2
def helper(x): return Judge().mark(x) + DATA + TABLE["a"]
@cladon.task(inputs=1, outputs=1, defaults={"stop": {"generations": 9}})
def mine(net, scale=4):
    "A docstring."
    global played
    from game import lazy
    played += 1
    GAME.append(f"{played:>{SIZE}} {'x'!r}")
    generations = rules.miss(lazy.STEP)
    return helper(net([7])).sum() + generations  # a comment
class Base(cladon.Task):
    inputs = outputs = 1
    def score(self, net): return mine(net) / 5
class Mine(Base):
    defaults = {"algorithm": {"population": 8}}
if __name__ == "__main__":
    generations = 50
""",
    "rules.py": "def miss(x): return -abs(x - 6)\nELSEWHERE = 'one'\n",
    "game/__init__.py": "",
    "game/board.py": "from .pieces import COUNT\nSIZE = COUNT + 1\n",
    "game/pieces.py": "COUNT = 12\n",
    "game/lazy.py": "STEP = 0.25\n",
}


@pytest.fixture
def define(tmp_path, monkeypatch):
    """The script's globals, after an edit to one of its files."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "game").mkdir()

    def forget():
        for name in [name for name in sys.modules if name.startswith(("rules", "game"))]:
            del sys.modules[name]

    def define(old="", new=""):
        assert any(old in text for text in FILES.values())
        forget()
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new) + "\n" * bool(old))
        return runpy.run_path(str(tmp_path / "script.py"), run_name="__main__")

    yield define
    forget()


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("a comment", "another\n\n", True),
        ("A docstring", "Another", True),
        ("(3), 1", "(3), 2\nprint", True),
        ('"generations": 9', '"generations": 10', True),
        ('"population": 8', '"population": 9', True),
        ("generations = 50", "generations = 60", True),
        ("'one'", "'two'", True),
        ("[7]", "[8]", False),
        ("scale=4", "scale=5", False),
        ("+ DATA", "- DATA", False),
        ("arange(3)", "arange(1, 4)", False),
        ("x * 2", "x * 3", False),
        ('["b"] = 2', '["b"] = 3', False),
        ("x - 6", "x - 7", False),
        ("COUNT = 12", "COUNT = 13", False),
        ("0.25", "0.5", False),
    ],
)
def test_a_version_follows_the_source_that_a_task_reaches(define, old, new, same):
    before, after = define(), define(old, new)
    assert (version_of(before["mine"]) == version_of(after["mine"])) == same


def test_a_class_follows_its_bases_and_not_its_defaults(define):
    edits = [(), ('"population": 8', '"population": 9'), ("/ 5", "/ 6")]
    first, same, other = (version_of(define(*edit)["Mine"]) for edit in edits)
    assert first == same != other


def test_replaying_a_champion_on_global_objects_leaves_the_version_alone(define):
    unused, used = define(), define()
    used["mine"](lambda inputs: 1)
    again = cladon.task(inputs=1, outputs=1)(used["mine"].__wrapped__)
    assert version_of(again) == version_of(unused["mine"])


def test_a_factory_gives_a_version_for_each_argument_and_two_tasks_cannot_share_a_name():
    def make(target):
        return cladon.task(inputs=1, outputs=1, name="made")(lambda net: target)

    assert version_of(make(1)) == version_of(make(1)) != version_of(make(2))
    with pytest.raises(cladon.InputError, match='Two different tasks are called "made"'):
        Catalog([make([1]), make([2])])
