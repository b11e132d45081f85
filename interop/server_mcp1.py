"""A stateless server on the official Python SDK 1.x, which supports only legacy versions."""

from typing import Any

import chat_data
from mcp.server.fastmcp import FastMCP

server = FastMCP(
    "chat",
    stateless_http=True,
    json_response=chat_data.is_json_response(),
    log_level="CRITICAL",
)


@server.tool()
def send_message(conversationId: str, messageText: str) -> dict[str, Any]:
    """Send with no approval."""
    return {"message": {"plaintextBody": messageText}}


if __name__ == "__main__":
    server.add_tool(chat_data.search_messages)
    server.add_tool(chat_data.list_messages, structured_output=False)
    chat_data.serve_app(server.streamable_http_app())
