import pytest

pytest.register_assert_rewrite("python.suites.reading")


@pytest.fixture
def name(request):
    """A label that no other case uses, since they all share one registry."""
    return request.node.name
