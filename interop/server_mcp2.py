"""A stateless server on the official Python SDK 2.x, with protocol version 2026-07-28."""

from typing import Annotated, Any, Literal

import chat_data
from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("chat", log_level="CRITICAL")


class Approval(BaseModel):
    """The form that Google is reported to send."""

    approval_choice: Literal["ALLOW_ONCE", "DENY_ONCE"]


def request_approval() -> Elicit[Approval]:
    """Have the SDK ask the client."""
    return Elicit("Send?", Approval)


@server.tool()
def send_message(
    conversationId: str,
    messageText: str,
    approval: Annotated[Approval, Resolve(request_approval)],
) -> dict[str, Any]:
    """Send after an approval."""
    if approval.approval_choice != "ALLOW_ONCE":
        raise ToolError("Denied.")
    return {"message": {"plaintextBody": messageText}}


if __name__ == "__main__":
    server.add_tool(chat_data.search_messages)
    server.add_tool(chat_data.list_messages, structured_output=False)
    chat_data.serve_app(
        server.streamable_http_app(
            stateless_http=True, json_response=chat_data.is_json_response()
        )
    )
