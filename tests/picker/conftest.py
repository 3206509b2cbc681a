import pytest

from tests.support.fake_anthropic import serving


@pytest.fixture
def claude(monkeypatch):
    with serving(monkeypatch) as fake:
        yield fake
