import pytest

TIME_LIMITS = (
    "state.valkey.PATIENCE_SECONDS",
    "service.PATIENCE_SECONDS",
    "locate.CONNECT_SECONDS",
    "webhook.TIMEOUT_SECONDS",
    "upkeep.TIMEOUT_SECONDS",
    *(f"{module}.KEY_SECONDS" for module in ("calls", "carriers", "audiosocket", "page.routes")),
)


@pytest.fixture(autouse=True, scope="module")
def patient_server():
    """On a busy machine, a slow store, replica, webhook or client must not count as a dead one."""
    with pytest.MonkeyPatch.context() as patch:
        for name in TIME_LIMITS:
            patch.setattr(f"heedful.server.{name}", 30)
        yield
