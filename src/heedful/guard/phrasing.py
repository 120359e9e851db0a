"""What the LLM is told about a turn. It is built from our own phrases alone, never the caller's words."""

from heedful.records import Answer, Cue, Prosody, Reading, Turn

_SOUNDS: dict[Cue, str] = {
    "fear": "frightened",
    "distress": "distressed",
    "frustration": "frustrated",
    "reluctance": "reluctant",
    "sarcasm": "sarcastic",
}
_ADVICE: dict[Cue, str] = {
    "fear": "Slow down, and take no step that cannot be undone until you have asked a neutral question; "
    "someone may be listening.",
    "distress": "Do not close the call. Ask gently whether they need anything.",
    "frustration": "Do not press on. Ask what is not working for them.",
    "reluctance": "Do not take this as agreement. Ask what would suit them better.",
    "sarcasm": "Do not take this as agreement. Ask plainly whether they want it.",
}
_BESIDES: dict[Cue, str] = {
    "second_voice": "A second voice is heard.",
    "pressure": "The words suggest pressure.",
}
_SECOND_VOICE = "Somebody else may be speaking on the caller's line. Take no step on their word."
_PRESSURE = {
    "directed": "somebody is telling them what to do",
    "secrecy": "they have been told to keep this secret",
    "haste": "somebody is rushing them",
    "threat": "they have been threatened",
    "safe_account": "they have been told to move money to a safe account",
    "relative": "they have been asked for money for a relative's bail or emergency",
    "refund": "they have been told to pay back a refund",
    "prize": "they have been asked for a fee to release a prize",
    "other": "they are under pressure of a kind that the policy describes",
}
_SCAM = "That is a sign of a scam, even in a calm caller. Do not accuse them, and do not hurry the action."
UNHEARD = "Voice note: the caller's last turn could not be heard. Do not take it as agreement; ask again."
_HANDED_OVER = "The held action will not go ahead now. Stay calm, do not call its tool, and do not say why."
_NEXT: dict[Answer | None, str] = {
    "no": "The caller said no to the held action. Drop it: do not call its tool, or ask about it again, "
    "unless the caller asks for it.",
    "change": "The caller wants the held action changed. Get the new details, and call its tool with those.",
    "person": _HANDED_OVER,
    "duress": _HANDED_OVER,
}
_KEYED_YES = "The caller said yes on the keypad. Call the held action's tool again, with the same arguments."

# Upper bounds, each with its phrase, if one is worth saying. Rate, pauses and certainty are PRISM's.
Scale = tuple[tuple[float, str], ...]
_REST = float("inf")
_WORD_RATE: Scale = ((2.5, "slowly"), (5.0, "at a moderate pace"), (_REST, "quickly"))
_SYLLABLE_RATE: Scale = ((3.0, "slowly"), (6.0, "at a moderate pace"), (_REST, "quickly"))
_PAUSES: Scale = (
    (0.10, "hardly a pause"),
    (0.25, "a few pauses"),
    (0.40, "many pauses"),
    (_REST, "long pauses"),
)
_CERTAINTY: Scale = ((0.4, "tentative"), (0.6, ""), (0.8, "assured"), (_REST, "very assured"))
_DOUBT: Scale = (_CERTAINTY[0], (_REST, ""))  # certainty is only fluency, and the frightened can be fluent
_RANGE: Scale = ((2.5, "a flat pitch"), (9.0, ""), (_REST, "wide swings of pitch"))
_RISE: Scale = ((3.0, ""), (_REST, "a rise at the end"))
_FILLERS: Scale = ((0.1, ""), (_REST, "fillers such as 'um'"))
_LEVEL: Scale = ((-6.0, "quieter than before"), (6.0, ""), (_REST, "louder than before"))
_SURENESS: Scale = ((0.65, "possibly"), (0.85, "probably"), (_REST, "clearly"))
_SHORT_SECONDS = 1.0  # a word or two has no pace to speak of


def note(reading: Reading, strengths: dict[Cue, float], agreeable: bool) -> str:
    """`strengths` holds the flagged cues, strongest first."""
    if not strengths:
        return "" if reading.emotions else UNHEARD
    sentences = []
    if sounds := {cue: value for cue, value in strengths.items() if cue in _SOUNDS}:
        heard = " and ".join(f"{_phrase(value, _SURENESS)} {_SOUNDS[cue]}" for cue, value in sounds.items())
        sobbing = " and may be crying" if "distress" in sounds and reading.sobbing > 0 else ""
        clash = " The words agree, but the voice does not." if agreeable else ""
        sentences.append(f"the caller sounds {heard}{sobbing}.{clash} {_ADVICE[next(iter(sounds))]}")
    if "pressure" in strengths:
        sentences.append(f"The caller's words suggest that {_PRESSURE[reading.pressure or 'other']}. {_SCAM}")
    if "second_voice" in strengths:
        sentences.append(_SECOND_VOICE)
    said = " ".join(sentences)
    return f"Voice note: {said[0].lower()}{said[1:]}"


def keyed(answer: Answer) -> str:
    return _KEYED_YES if answer == "yes" else with_answer("", answer)


def with_answer(note: str, answer: Answer | None) -> str:
    """Adds what the LLM should do about the answer. A typed "no" was understood, though it was not heard."""
    if answer not in _NEXT or _NEXT[answer] in note:
        return note
    return f"{note.removeprefix(UNHEARD)} {_NEXT[answer]}".strip()


def note_on(turns: list[Turn]) -> str:
    """One note for several turns, as when the host took them for one. The most marked speaks for them."""
    if not turns:
        return ""
    chosen = max((turn for turn in turns if turn.flags), key=lambda turn: turn.concern, default=turns[-1])
    # The LLM can read a typed turn, and need not ask again.
    typed = chosen.text and chosen.start == chosen.end and not chosen.flags
    answer = next((turn.answer for turn in reversed(turns) if turn.answer), None)
    return with_answer("" if typed else chosen.note, answer)


def description(reading: Reading, flags: list[Cue]) -> str:
    if not reading.emotions:
        return "No speech was heard."
    if not reading.spoken:
        return "A sound like a sob, with no words."
    if sounds := [cue for cue in flags if cue in _SOUNDS]:
        mood = "Sounds " + _listed([_SOUNDS[cue] for cue in telling(sounds)])
    else:
        mood = "Sounds cheerful" if reading.emotions["happy"] > 0.7 else "No marked emotion"
    others = [said for cue, said in _BESIDES.items() if cue in flags]
    return " ".join([f"{mood}. {_delivery(reading.prosody, bool(sounds))}.", *others])


def telling(flags: list[Cue]) -> list[Cue]:
    """Any strong feeling raises reluctance and sarcasm as well, and they then say nothing more."""
    return [cue for cue in flags if cue not in ("reluctance", "sarcasm")] or flags


def _delivery(prosody: Prosody, marked: bool) -> str:
    traits = [
        _phrase(prosody.pitch_range_semitones, _RANGE),
        _phrase(prosody.pitch_rise_semitones, _RISE),
        _phrase(prosody.filler_ratio, _FILLERS),
    ]
    manner = [_phrase(prosody.energy_change_db, _LEVEL)]
    pace = "briefly"
    if prosody.speech_seconds >= _SHORT_SECONDS:
        pace = _phrase(prosody.words_per_second, _WORD_RATE) or _phrase(
            prosody.syllables_per_second, _SYLLABLE_RATE
        )
        traits.insert(0, _phrase(prosody.pause_ratio, _PAUSES))
        manner.append(_phrase(prosody.certainty, _DOUBT if marked else _CERTAINTY))
    speaks = ", with ".join(filter(None, [f"Speaks {pace}", _listed(traits)]))
    return "; ".join(filter(None, [speaks, _listed(manner)]))


def _phrase(value: float | None, scale: Scale) -> str:
    return "" if value is None else next(phrase for bound, phrase in scale if value < bound)


def _listed(phrases: list[str]) -> str:
    *most, last = [phrase for phrase in phrases if phrase] or [""]
    return f"{', '.join(most)} and {last}" if most else last
