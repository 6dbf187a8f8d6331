import pytest

from wxokit.store import open_store


@pytest.fixture
def store(database_url):
    with open_store(database_url) as store:
        yield store
