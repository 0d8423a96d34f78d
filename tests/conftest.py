import gc
import os
import signal
import uuid
from collections import Counter
from pathlib import Path

import pytest
from command_line import CommandLine
from hypothesis import HealthCheck, settings
from loopback_llm import LoopbackLLM
from sqlalchemy import event
from sqlalchemy.util import LRUCache

from callaudit.store import engines
from callaudit.store.engines import SQLite

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_DATA = "the reference data is not in ../shared/data"
CLAIMS_ON_DATA = {
    "tests/agreement/": "The coefficients match statsmodels, krippendorff and irrCAC on published tables.",
    "tests/judge/official/": "The official judges give their benchmarks' own verdicts and published figures.",
    "tests/judge/anchored/": "The anchored judge is as certain, and as often right, as the docs say.",
    "tests/judge/lint/": "Lint finds the known faults of real benchmarks, and floods none.",
    "tests/datasets/": "Real benchmark files, logs and traces are read right and written back unchanged.",
    "tests/audit/test_export": "Real data exports byte for byte, and BFCL's checker passes corrections.",
    "tests/": "The commands and screens work on real benchmarks, from import to export.",
}
"""What the tests under each path establish with that data. The first path that fits counts."""


@pytest.fixture(scope="session")
def data():
    """The folder of real benchmark files, which is not part of the repository."""
    if not REFERENCE_DATA.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(NO_DATA)
    return REFERENCE_DATA


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_interrupts():
    """A shell starts its background jobs with Ctrl-C ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def _rare_garbage_collection():
    """Searching every imported library for cycles, again and again, takes a quarter of the suite's time."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    yield
    gc.freeze()  # or pytest's last collections outlast xdist's patience, and it interrupts them


@pytest.fixture(autouse=True, scope="session")
def _no_wait_for_the_disk():
    """No test can cut the power, so commits in this process skip fsync. Other processes are unchanged."""
    configure = SQLite._configure

    def without_fsync(connection, record):
        configure(connection, record)
        connection.execute("PRAGMA synchronous=OFF")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SQLite, "_configure", staticmethod(without_fsync))
        yield


@pytest.fixture(autouse=True, scope="session")
def _sql_compiled_once():
    """Each command opens an engine, which would compile its statements anew, for a sixth of the suite's time.

    SQLAlchemy caches them by dialect, so the engines in this process share the first that has connected.
    """
    create, dialects, compiled = engines.create_engine, {}, LRUCache(5_000)

    def sharing(url, **options):
        engine = create(url, execution_options={"compiled_cache": compiled}, **options)
        if engine.name in dialects:
            engine.dialect = dialects[engine.name]
        else:
            event.listen(engine, "engine_connect", lambda _: dialects.setdefault(engine.name, engine.dialect))
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "create_engine", sharing)
        yield


@pytest.fixture(autouse=True)
def _no_user_settings(monkeypatch, tmp_path):
    monkeypatch.delenv("CALLAUDIT_DB", raising=False)
    monkeypatch.delenv("CALLAUDIT_DATASET", raising=False)
    monkeypatch.setenv("CALLAUDIT_CACHE", str(tmp_path / "user-cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user-config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))


def pytest_terminal_summary(terminalreporter):
    skipped = [one for one in terminalreporter.stats.get("skipped", ()) if NO_DATA in str(one.longrepr)]
    claims = Counter(
        next(claim for path, claim in CLAIMS_ON_DATA.items() if report.nodeid.startswith(path))
        for report in skipped
    )
    if claims:
        terminalreporter.section(f"Not checked, as {NO_DATA}", yellow=True)
        for claim, tests in claims.most_common():
            terminalreporter.line(f"{claim} (tests skipped: {tests})")


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run the tests that use `db` on PostgreSQL")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        items[:] = [
            item for item in items if "db" in item.fixturenames and not item.get_closest_marker("sqlite")
        ]


@pytest.fixture
def postgres():
    """The URL of an empty schema, on the server that CALLAUDIT_TEST_POSTGRES names."""
    server = os.environ.get("CALLAUDIT_TEST_POSTGRES")
    if not server:
        stop = pytest.fail if os.environ.get("CALLAUDIT_TEST_EVERYTHING") else pytest.skip
        stop("set CALLAUDIT_TEST_POSTGRES to a server's URL; .ci/postgres starts one")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{server}?options=-csearch_path%3D{schema}&application_name={schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def db(request, tmp_path):
    """Where a new project goes."""
    return (
        request.getfixturevalue("postgres")
        if request.config.getoption("--postgres")
        else str(tmp_path / "audit.db")
    )


@pytest.fixture
def server():
    """A scriptable model on loopback."""
    with LoopbackLLM() as running:
        yield running


@pytest.fixture
def cli(db):
    return CommandLine(db)
