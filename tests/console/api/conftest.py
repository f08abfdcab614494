import pytest

from kickoff.console import create_app
from kickoff.management import passwords
from tests.support.api import with_token


@pytest.fixture(autouse=True)
def quick_hashing(monkeypatch):
    monkeypatch.setattr(passwords, "METHOD", "scrypt:128:8:1")


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("ADMIN_PASSWORD", "API_TOKEN", "ALLOWED_HOSTS", "PUBLIC_URL", "PROXIES"):
        monkeypatch.delenv(f"KICKOFF_{name}", raising=False)


@pytest.fixture
def engine(timeline):
    return timeline.engine


@pytest.fixture
def app(timeline):
    return create_app(timeline.engine, node=timeline.node)


@pytest.fixture
def api(timeline):
    """An admin's client, on an application with no pages."""
    return with_token(create_app(timeline.engine, node=timeline.node, pages=False), "admin")
