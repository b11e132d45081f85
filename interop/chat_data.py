"""What the two Python servers share: their read tools, and how they listen."""

import json
import socket
import sys
from typing import Any

import uvicorn
from starlette.applications import Starlette

MESSAGE_COUNT = 250


def is_json_response() -> bool:
    """Whether the command line asks for JSON responses and not SSE."""
    return {"json": True, "sse": False}[sys.argv[1]]


def build_page(size: int, token: str) -> dict[str, Any]:
    """One page of messages whose bodies count up from 0."""
    start = int(token or 0)
    end = min(start + size, MESSAGE_COUNT)
    messages = [
        {"messageId": f"spaces/S/messages/{n}", "plaintextBody": f"{n} שלום 🎉"}
        for n in range(start, end)
    ]
    next_page = {"nextPageToken": str(end)} if end < MESSAGE_COUNT else {}
    return {"messages": messages} | next_page


def search_messages(
    searchParameters: dict[str, Any], pageSize: int = 25, pageToken: str = ""
) -> dict[str, Any]:
    """Respond in structuredContent."""
    return build_page(pageSize, pageToken)


def list_messages(conversationId: str, pageSize: int = 20, pageToken: str = "") -> str:
    """Respond only in a text block."""
    return json.dumps(build_page(pageSize, pageToken))


def serve_app(app: Starlette) -> None:
    """Serve on a free loopback port, after printing the URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
