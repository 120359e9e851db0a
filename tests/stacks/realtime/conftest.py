import pytest
from realtime_support import proxying


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def proxy():
    async with proxying() as shared:
        yield shared
