import pytest

from labeling.judges import asking
from tests.labeling.judges.standin import StandIn


@pytest.fixture
def model(monkeypatch):
    """The stand-in, set in the environment. It says yes to a review with the word "lucky"."""
    monkeypatch.setattr(asking, "PAUSES", (0.0, 0.0))
    with StandIn() as standin:
        for name, value in standin.environment.items():
            monkeypatch.setenv(name, value)
        yield standin
