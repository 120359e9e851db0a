"""The page's settings: one for each tool of the server's policy, and then those of the other presets."""

from dataclasses import dataclass, field, replace

from heedful.guard.cases import sample
from heedful.guard.policy import Policy
from heedful.records import Arguments


@dataclass(frozen=True)
class Scene:
    title: str
    policy: Policy
    tool: str
    action: str  # as the LLM is told of the tool
    role: str = "You help callers by telephone."
    opening: str = "I have your request ready. Would you like me to go ahead?"
    result: str = "That is done."  # what the caller is told once the tool has run
    too_late: str = "I have already done that."
    done: str = "Done"  # the two headlines
    not_done: str = "Not done"
    callers: tuple[str, ...] = ("sure-frightened.opus", "sure-calm.opus")
    arguments: Arguments = field(default_factory=dict)
    own: bool = False  # the policy is the server's


_PRESETS = {
    "bank": Scene(
        title="Bank",
        policy=Policy.load("banking"),
        tool="approve_transfer",
        action="Approve the transfer.",
        role="You check large transfers for a bank, by telephone. One of 8,400 dollars is waiting.",
        opening="We have paused a transfer of 8,400 dollars. Did you authorise it?",
        result="The transfer has been sent.",
        too_late="The transfer has already been sent.",
        done="Sent",
        not_done="Not sent",
        callers=("frightened.wav", "calm.wav", "deceived.opus"),
    ),
    "welfare": Scene(
        title="Welfare check",
        policy=Policy.load("welfare"),
        tool="end_call",
        action="Log that all is fine.",
        role="You ring back people whose emergency call dropped, to learn whether they need help.",
        opening="This is the emergency line. We had a call from this number. Is everything all right?",
        result="Thank you for letting us know. Goodbye.",
        too_late="This call has already been closed.",
        done="Closed",
        not_done="Not closed",
        callers=("fine-frightened.opus", "fine-calm.opus"),
    ),
    "signup": Scene(
        title="Sign-up",
        policy=Policy.load("sales"),
        tool="enroll",
        action="Sign the caller up.",
        role="You ring people to ask whether they will volunteer on Saturdays for a food bank.",
        opening="We need volunteers on Saturday mornings. Would you like to join us?",
        result="You are signed up. See you on Saturday.",
        too_late="You are already signed up.",
        done="Signed up",
        not_done="Not signed up",
        callers=("join-hesitant.opus", "join-keen.opus"),
    ),
}


def scenes_for(policy: Policy) -> dict[str, Scene]:
    known = {scene.tool: (name, scene) for name, scene in _PRESETS.items()}
    own = {}
    for tool in policy.tools:
        plain = Scene(tool, policy, tool, action=f"{tool.replace('_', ' ').capitalize()}.")
        name, scene = known.get(tool, (f"tool:{tool}", plain))
        own[name] = replace(scene, policy=policy, arguments=sample(policy, tool), own=True)
    return own | {name: scene for name, scene in _PRESETS.items() if name not in own}
