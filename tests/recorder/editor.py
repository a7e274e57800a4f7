"""An editor built on the official ACP client, in front of `turnfeed acp`."""

import asyncio
import os
from contextlib import asynccontextmanager

import acp
from acp.schema import AllowedOutcome, TextContentBlock

from tests.commands import TURNFEED

PATIENCE = 120


class Editor:
    def __init__(self):
        self.choice = "allow_once"
        self.spoke = asyncio.Event()
        self.agent = self.session = None

    async def request_permission(self, session_id, tool_call, options, **_):
        [chosen, *_] = [option.option_id for option in options if option.kind == self.choice]
        return acp.RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=chosen))

    async def session_update(self, session_id, update, **_):
        if update.session_update == "agent_message_chunk":
            self.spoke.set()

    async def ask(self, text):
        self.spoke.clear()
        blocks = [TextContentBlock(type="text", text=text)]
        return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason


@asynccontextmanager
async def editor(*arguments, session=None):
    """Connected, with a new session or this one loaded. On leaving, it waits for turnfeed to exit."""
    client = Editor()
    spawn = acp.spawn_agent_process(
        client, TURNFEED, "acp", *arguments, env=dict(os.environ), transport_kwargs={"stderr": None}
    )
    async with asyncio.timeout(PATIENCE), spawn as (agent, process):
        await agent.initialize(protocol_version=1)
        if session:
            await agent.load_session(cwd=os.getcwd(), session_id=session, mcp_servers=[])
        client.agent = agent
        client.session = session or (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
        yield client
        process.stdin.close()
        await process.wait()
