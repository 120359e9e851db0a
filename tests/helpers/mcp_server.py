"""The real MCP SDK at both ends of the proxy."""

import socket
import threading
from contextlib import contextmanager

import uvicorn
from line import DONE
from mcp.server.mcpserver import Context, MCPServer
from support import until


@contextmanager
def bank(ran, **options):
    """Gives its URL, and adds each amount that it sends to `ran`."""
    tools = MCPServer("bank", log_level="ERROR")

    @tools.tool()
    def approve_transfer(amount: int) -> str:
        ran.append(amount)
        return DONE

    @tools.tool()
    async def get_balance(context: Context) -> int:
        await context.report_progress(1, 2)
        return 100

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(tools.streamable_http_app(**options), log_level="error"))
    (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
    try:
        until(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        thread.join(30)
