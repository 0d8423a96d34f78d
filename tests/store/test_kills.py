import random

import pytest
from kills import Kills


@pytest.fixture(scope="module")
def kills(tmp_path_factory):
    return Kills(tmp_path_factory.mktemp("kills"), random.Random(7))


@pytest.mark.parametrize("job", Kills.JOBS)
@pytest.mark.slow
def test_a_kill_loses_nothing_and_leaves_nothing_half_done(kills, job):
    getattr(kills, job)()  # each job asserts what must hold after its kill
