"""Hearing one recording: the function that both this machine's cores and Ray run."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from heedful.audio.channels import callers_channel, channel_count
from heedful.call import Call, Mixed
from heedful.call.hearer import Hearing
from heedful.errors import AudioError, DataError, ModelError, NotAudioError, one_line
from heedful.guard.policy import Policy, Rule
from heedful.hearing import heads
from heedful.records import CUES, EMOTIONS, Record, Turn
from heedful.scan.folder import Source
from heedful.scan.recordings import opened

Row = dict[str, Any]

ANY_ACTION = "any_action"
ANY_CUE = Policy(name="any-cue", tools={ANY_ACTION: Rule(cues=list(CUES))})  # for a scan with no policy

_WATCHER = "\0"  # a tool that every cue holds, whose verdict shows all that the guard remembers
# A file that holds no audio is broken if it is named like this, and is otherwise skipped.
_AUDIO_NAME = re.compile(
    r"(?i)\.(wave?|w64|mp[34]|m4a|aac|flac|og[ga]|opus|webm|mka|aiff?|caf|au|amr|wma|3gp|sph|gsm|"
    r"(m?u|a)law|[ua]l|pcm|raw|vox|g7(11|2[2369])[au]?|sln\d*|ilbc|spx|awb|ds[2s]|aifc|ape)$"
)


class Scan(Record):
    """All that the rows depend on. It is saved as scan.json, and one output holds one scan."""

    version: Literal[1, 2] = 2  # 2 has columns for second_voice and pressure
    source: str
    policy: Policy
    model: str
    channel: int | None = None
    recogniser: str | None = None  # None for no words
    language: str | None = None
    hearing: Hearing = "default"
    mixed: Mixed | None = None


@dataclass
class Result:
    source: Source
    call: Row | None = None  # None for a file that is broken, or is not audio
    turns: list[Row] = field(default_factory=list)
    error: str | None = None


def hear_batch(scan: Scan, batch: list[Source]) -> list[Result]:
    if heads.load().version != scan.model:
        raise DataError("a worker has another voice model: install the same heedful on every node")
    return [_attempt(scan, source) for source in batch]


def _attempt(scan: Scan, source: Source) -> Result:
    try:
        return _hear(scan, source)
    except NotAudioError as error:
        return Result(source, error=str(error) if _AUDIO_NAME.search(source.name) else None)
    except (AudioError, DataError) as error:
        return Result(source, error=str(error))
    except ModelError:
        raise
    except Exception as error:  # noqa: BLE001 - or one odd file would stop every run of the archive
        return Result(source, error=one_line(f"{type(error).__name__}: {error}"))


def _hear(scan: Scan, source: Source) -> Result:
    policy = scan.policy
    call = Call(
        policy.model_copy(update={"tools": policy.tools | {_WATCHER: ANY_CUE.tools[ANY_ACTION]}}),
        words="local" if scan.recogniser else "off",
        recogniser=scan.recogniser or "",
        language=scan.language,
        hearing=scan.hearing,
        id=source.name,
    )
    common = {"file": source.name, "policy": policy.id, "model": scan.model}
    with opened(scan.source, source.name) as recording:
        channel, channels = callers_channel(recording, scan.channel), channel_count(recording)
        heard = call.hear_recording(recording.source, channel=channel, mixed=scan.mixed or False)
        turns = [common | _turn_row(call, turn) for turn in heard]
    if source.name.encode(errors="replace").decode() != source.name:  # only now is it known to be audio
        raise DataError("its name is not UTF-8, which Parquet needs: rename it")
    sizes = {"size": source.size, "modified": source.modified, "start": 0.0, "end": round(call.seconds, 3)}
    audio = {"channels": channels, "warning": "; ".join(call.warnings) or None}
    return Result(source, common | sizes | audio | call_row(turns, policy), turns)


def _turn_row(call: Call, turn: Turn) -> Row:
    return {
        **turn.model_dump(exclude={"cues", "emotions", "answer"}),
        **{cue: turn.cues[cue] for cue in CUES},
        **{emotion: turn.emotions.get(emotion) for emotion in EMOTIONS},
        "remembered": call.preview(_WATCHER).cues,
        "held_tools": [tool for tool in call.policy.tools if tool != _WATCHER and call.preview(tool).cues],
    }


def call_row(turns: list[Row], policy: Policy) -> Row:
    peaks = {cue: max((turn[cue] for turn in turns), default=0.0) for cue in CUES}
    scored = [
        (policy.strength(cue, turn[cue], tool), turn["start"]) for turn in turns for tool, cue in policy.holds
    ]
    concern, moment = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    flags = policy.flags(peaks)
    return {
        "turns": len(turns),
        "state": "unknown" if not turns else "unresolved" if flags else "resolved",
        **{str(cue): peak for cue, peak in peaks.items()},
        "flags": flags,
        "held": any(turn["held_tools"] for turn in turns),
        "concern": concern,
        "moment": moment,
    }
