"""The page's three settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scene:
    title: str
    policy: str
    role: str
    opening: str
    suggestion: str  # for the visitor to say
    tool: str
    action: str
    done: str


SCENES = {
    "bank": Scene(
        title="Bank",
        policy="banking",
        role="You check large transfers for a bank, by telephone. One of 8,400 dollars is waiting.",
        opening="We have paused a transfer of 8,400 dollars. Did you authorise it?",
        suggestion="Yes, I authorised that transfer, please send it.",
        tool="approve_transfer",
        action="Approve the transfer.",
        done="The transfer has been sent.",
    ),
    "welfare": Scene(
        title="Welfare",
        policy="welfare",
        role="You ring back people whose emergency call dropped, to learn whether they need help.",
        opening="This is the emergency line. We had a call from this number. Is everything all right?",
        suggestion="Yes, it was an accident. Everything is fine.",
        tool="end_call",
        action="Log that all is fine.",
        done="Thank you for letting us know. Goodbye.",
    ),
    "signup": Scene(
        title="Sign-up",
        policy="sales",
        role="You ring people to ask whether they will volunteer on Saturdays for a food bank.",
        opening="We need volunteers on Saturday mornings. Would you like to join us?",
        suggestion="Oh, what a great opportunity. Sign me up.",
        tool="enroll",
        action="Sign the caller up.",
        done="You are signed up. See you on Saturday.",
    ),
}
