import pytest

from gpus import FOUR, GpuServer


@pytest.fixture
def make_server(make_daemon):
    """Takes the cards, and then Daemon's arguments."""
    def make(cards=FOUR, *args, boot=True, **options):
        server = GpuServer(make_daemon(*args, boot=False, **options), cards)
        if boot:
            server.daemon.boot()
        return server
    return make


@pytest.fixture
def server(make_server):
    return make_server()
