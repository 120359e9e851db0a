"""What the browser is told of the settings, a turn and the question. Nothing here decides anything."""

from typing import Any

from heedful.guard.state import GuardState
from heedful.records import CUES, Turn
from heedful.server.page.clips import ANSWERS, CLIPS
from heedful.server.page.scenes import Scene

View = dict[str, Any]


def setting(scenes: dict[str, Scene], name: str) -> View:
    scene = scenes[name]
    holding = scene.policy.tools[scene.tool].cues
    return {
        "scenes": [{"name": key, "title": each.title} for key, each in scenes.items()],
        "scene": name,
        "policy": scene.policy.name,
        **{key: getattr(scene, key) for key in ("own", "tool", "opening", "done", "not_done")},
        "callers": [{"name": each, **CLIPS[each]._asdict()} for each in scene.callers],
        "answers": [{"name": each, **CLIPS[each]._asdict()} for each in ANSWERS],
        "cues": [
            {"name": cue, "threshold": scene.policy.threshold(cue, scene.tool), "holds": cue in holding}
            for cue in sorted(CUES, key=lambda cue: cue not in holding)
        ],
    }


def heard(turn: Turn, scene: Scene, guard: GuardState) -> View:
    """`guard` has taken the turn in. `early` is for words that came before the question had been put."""
    question = guard.open_question
    early = question is not None and (question.spoken_at is None or turn.start < question.spoken_at)
    return {
        **turn.model_dump(include={"text", "description", "cues", "answer", "background"}),
        "holding": scene.policy.flags(turn.cues, scene.tool),
        "early": early and bool(turn.text) and not turn.background,
    }


def question(guard: GuardState) -> View:
    if guard.escalation is not None:
        return {"state": "escalated", "reason": guard.escalation.reason}
    return {"state": guard.topic.state if guard.topic else "none", "reason": ""}
