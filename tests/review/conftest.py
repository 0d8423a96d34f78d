"""The small benchmark of the tests of repair, with three runs, and a repairer's session on it."""

import pytest
from repair_project import AS_THE_GOLD, RIGHT, fill

from callaudit.audit.project import Project
from callaudit.review.session import ReviewSession


@pytest.fixture
def source(cli, tmp_path):
    return fill(cli, tmp_path, a=RIGHT, b=RIGHT, c=AS_THE_GOLD)


@pytest.fixture
def session(source, db):
    with Project(db) as project:
        yield ReviewSession(project, project.dataset(), "mei", "repairer")
