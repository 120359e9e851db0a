"""A conversation as the embedded model reads it.

Asked to reply in a chat, it parrots the caller or explains that it is an AI. Given a transcript to continue,
it answers briefly and to the point.
"""

from collections.abc import Sequence

from heedful.errors import one_line
from heedful.providers.llm import Message, ToolSpec

EXAMPLES = """\
Transcripts of separate telephone calls. \
The agent is kind, says one or two short sentences, and invents no facts.

Call 1
Caller: Who is that?
Agent: I'm an automated assistant. How can I help?
Caller: The bus was early this morning.
Agent: That doesn't happen often. Did you manage to catch it?
Caller: I did. Thanks, goodbye.
Agent: You're welcome. Goodbye.

Call 2
Caller: What time do you close?
(Background: We close at six on weekdays.)
Agent: We close at six on weekdays.
Caller: How much is delivery?
Agent: I don't have that information, I'm afraid.

Call 3
Caller: Something has come up.
(The caller's voice: Sounds frightened.)
Agent: Take your time. What has happened?

Call 4
"""
_CHOOSING = "Decide whether what the caller says calls for the action right now. Answer Yes or No."
_CHOICES = (
    ("book the table", "Shall I book the table?", "Go on then.", "Yes"),
    ("cancel the order", "Shall I cancel it?", "How much would that cost?", "No"),
    ("renew the plan", "Can I renew your plan?", "Hang on, I'm not sure.", "No"),
    ("close the ticket", "Is the boiler working again?", "It is, all good here.", "Yes"),
    ("close the ticket", "Is the boiler working again?", "No, it's leaking badly.", "No"),
    ("track a parcel", "How can I help?", "Where is my parcel?", "Yes"),
    ("track a parcel", "How can I help?", "Good morning, it's raining here.", "No"),
    ("ship the order", "Was this order yours?", "No, it wasn't.", "No"),
    ("ship the order", "Was this order yours?", "It was, yes.", "Yes"),
)
_LINES = {
    "user": "Caller: {}\n",
    "assistant": "Agent: {}\n",
    "system": "({})\n",
    "tool": "(Background: {})\n",
}
_CHOICE_CHARACTERS = 200


def lines(messages: Sequence[Message]) -> list[str]:
    """Each message is kept to one line, so that a caller's words cannot start a line of ours."""
    return [_LINES[each["role"]].format(one_line(each["content"])) for each in messages if each["content"]]


def choice(messages: Sequence[Message], tool: ToolSpec) -> list[tuple[str, str]]:
    """A chat that asks whether the last exchange calls for this tool."""
    last = {"assistant": "How can I help?", "user": ""} | {each["role"]: each["content"] for each in messages}
    action = one_line(tool.description or tool.name.replace("_", " ")).rstrip(".")
    agent, caller = (one_line(last[role])[-_CHOICE_CHARACTERS:] for role in ("assistant", "user"))
    shown = [line for *case, answer in _CHOICES for line in (_case(*case), ("assistant", answer))]
    return [
        ("system", _CHOOSING),
        *shown,
        _case(action[:1].lower() + action[1:_CHOICE_CHARACTERS], agent, caller),
    ]


def _case(action: str, agent: str, caller: str) -> tuple[str, str]:
    return "user", f"Action: {action}\nAgent: {agent}\nCaller: {caller}"
