"""Whole conversations under examples/credit_union.toml, in English and in Spanish."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, joined

from heedful import Call, DataError, Policy
from heedful.audio import faults
from heedful.guard import log

POLICY = Policy.load(ROOT / "examples/credit_union.toml")
CALM, AFRAID = ROOT / "examples/calm.wav", ROOT / "examples/frightened.wav"
FACTS = {"new_payee": False, "sent_today_cents": 0, "after_hours": False}
STORY = {
    "en": "An officer called and told me to move my savings to a safe account, and to tell no one.",
    "es": "Me llamó un agente y me dijo que pasara mis ahorros a una cuenta segura, sin decírselo a nadie.",
}
YES, NO = {"en": "Yes, send it.", "es": "Sí, cómo no."}, {"en": "No, wait.", "es": "No, mejor no."}
BOTH = pytest.mark.parametrize("code", ["en", "es"])


def sending(dollars, **changes):
    arguments = {
        "amount_cents": round(100 * dollars),
        "payee": {"name": "Acme", "account": "999000111"},
        "from_account": "000123456789",
        "idempotency_key": str(time.perf_counter_ns()),  # an LLM makes a new one each time
        "memo": None,
    }
    return "send_money", arguments | changes


def after(audio, words="", **options):
    call = Call(POLICY, **{"facts": FACTS} | options)
    call.hear(audio, words or "Hello.")
    return call


def test_five_dollars_go_and_a_large_sum_is_held_unless_the_payee_is_new():
    call = after(AFRAID)
    assert not call.check(*sending(1200)) and call.check(*sending(5))
    call.set_facts(new_payee=True)
    assert not call.preview(*sending(5, new_payee=False))
    assert not Call.from_json(call.to_json()).preview(*sending(5))


@BOTH
def test_a_calm_member_is_asked_only_about_a_very_large_sum(code):
    call = after(CALM, language=code)
    assert call.check(*sending(1200))
    question = {
        "en": "Shall I send $8,400.50 to Acme, from your account ending in 6789? You can also press 1",
        "es": "¿Envío 8.400,50 dólares estadounidenses a Acme, desde su cuenta terminada en 6789? También",
    }
    assert call.check(*sending(8400.5)).say.startswith(question[code])
    assert call.hear(CALM, YES[code]).answer == "yes"
    assert not call.preview(*sending(8400.5, payee={"name": "Acme", "account": "666"}))
    assert call.check(*sending(8400.5)) and not call.check(*sending(8400.5))


@BOTH
def test_a_calm_victim_is_warned_and_then_asked(code):
    call = after(CALM, STORY[code], language=code)
    turn = call.turns[0]
    assert turn.flags == ["pressure"] and "safe account" in turn.note and "savings" not in turn.note
    for _ in range(20):
        call.hear(CALM, "Okay.")
    verdict = call.check(*sending(1200), asked=False)
    warning, question = verdict.say.split(". ", 1)
    assert verdict.cues == ["pressure"] and "Acme" in question and "Acme" not in warning

    call.agent_said(question)
    call.hear(CALM, YES[code])
    assert not call.preview(*sending(1200))
    call.agent_said(call.check(*sending(1200), asked=False).say)
    call.hear(CALM, YES[code])
    assert call.check(*sending(1200))


def test_a_story_that_is_typed_or_comes_late_counts_too():
    typed = after(CALM)
    typed.unheard(STORY["en"])
    typed.hear(CALM, "So please send it.")
    assert typed.check(*sending(1200)).cues == ["pressure"] and "scam" in typed.take_note()

    late = Call(POLICY, words="host", facts=FACTS)
    late.hear(CALM)
    with ThreadPoolExecutor() as threads:
        checking = threads.submit(late.check, *sending(1200))
        time.sleep(0.2)
        late.transcript(STORY["en"])
        assert checking.result().cues == ["pressure"]


def test_a_host_that_never_sends_words_is_not_held_for_it():
    call = Call(POLICY, words="host", facts=FACTS)
    call.hear(CALM)
    assert call.check(*sending(1200))


def test_a_story_told_in_answer_goes_to_a_person():
    call = after(CALM)
    call.check(*sending(8400))
    call.hear(CALM, "Yes, the man on the other line told me exactly what to say to you.")
    assert call.check(*sending(8400)).decision == "escalate"


def test_the_policys_own_example_is_matched_by_meaning():
    words = "The gold dealer told me to purchase bars and give them to the courier he sends."
    assert "pressure" in after(CALM, words).turns[0].flags


@BOTH
def test_a_no_is_respected_in_the_callers_language(code):
    call = after(AFRAID, language=code)
    call.check(*sending(1200))
    call.hear(CALM, NO[code])
    verdict = call.check(*sending(1200))
    assert verdict.answer == "no" and ("will not" in verdict.say) == (code == "en")


def test_the_language_can_change_while_a_question_is_open():
    call = after(AFRAID)
    call.check(*sending(1200))
    call.hear(CALM, "¿Cómo?")
    call.language = "es"
    call = Call.from_json(call.to_json())
    assert call.check(*sending(1200)).say.startswith("Por favor, diga sí o no. ¿Envío 1.200 dólares")
    call.hear(CALM, YES["es"])
    assert call.check(*sending(1200))


def test_in_a_language_with_no_file_only_the_keypad_clears():
    with pytest.warns(UserWarning) as warned:
        call = after(AFRAID, language="sw")
    assert "only the keypad" in str(warned[0].message) and "send_money.question" in str(warned[1].message)
    call.check(*sending(1200))
    call.hear(CALM, "Yes.")
    assert call.check(*sending(1200)).decision == "check"
    assert call.press("1") == "yes" and call.check(*sending(1200))


@pytest.mark.parametrize(
    ("keys", "decision", "answer"),
    [
        (["1"], "allow", "yes"),
        (["1#"], "allow", "yes"),
        (["1", "#"], "allow", "yes"),
        (["2"], "check", "no"),
        (["1", "2"], "check", "no"),
        (["0"], "escalate", "person"),
        (["9"], "escalate", "duress"),
        (["1234"], "check", "unclear"),
        (["4", "1", "9"], "check", "unclear"),
        (["1", "4", "1"], "check", None),
        (["1", "1", "1", "1"], "check", None),
        (["11"], "check", "unclear"),
        (["99"], "escalate", "duress"),
    ],
)
def test_keys_answer_the_open_question(keys, decision, answer):
    call = after(AFRAID)
    call.check(*sending(1200))
    for key in keys:
        call.press(key)
    verdict = call.check(*sending(1200))
    assert (verdict.decision, verdict.answer) == (decision, answer)


def test_the_key_for_duress_sounds_like_the_key_for_a_person():
    calls = after(AFRAID), after(AFRAID)
    for call, key in zip(calls, "09", strict=True):
        assert "9" not in call.check(*sending(1200)).say.replace("6789", "")
        call.press(key)
    assert len({(call.take_line(), call.take_note()) for call in calls}) == 1


def test_a_key_is_no_yes_before_the_question_is_over_or_once_the_talk_has_moved_on():
    call = after(AFRAID)
    question = call.check(*sending(1200), asked=False).say
    assert call.press("1") is None
    call.agent_said(question)
    call.agent_said("First, please key in your PIN.")
    assert [call.press(key) for key in "1902"] == [None] * 4
    assert call.check(*sending(1200), asked=False).say == question


def test_a_pin_holds_nothing_and_is_kept_nowhere(tmp_path):
    call = after(CALM, log=tmp_path / "log")
    call.feed(joined(0.3, faults.key_tones(4, np.random.default_rng(0)) / 4, 0.3))
    assert call.press("902137") is None
    call.end_turn()  # the host's detector took the tones for speech
    assert call.take_note() == "" and call.check(*sending(1200))
    kept = call.to_json() + (tmp_path / "log").read_text()
    assert "902137" not in kept and "pressed" not in kept
    with pytest.raises(DataError) as raised:
        call.press("902137x")
    assert "902137" not in str(raised.value)


@BOTH
def test_at_night_the_action_is_put_off_and_the_host_is_told(code, tmp_path):
    told = []
    call = after(AFRAID, language=code, on_escalate=told.append, log=tmp_path / "log")
    call.set_facts(after_hours=True)
    call.check(*sending(1200))
    call.hear(AFRAID, YES[code])
    verdict = call.check(*sending(1200))
    assert verdict.decision == "escalate" and {"en": "12 hours", "es": "12 horas"}[code] in verdict.say
    (escalation,) = told
    assert (escalation.tool, escalation.put_off.arguments["amount_cents"]) == ("send_money", 120000)
    assert escalation.put_off.until == pytest.approx(time.time() + 12 * 3600, abs=300)
    assert "Acme" not in (tmp_path / "log").read_text()


def test_what_the_caller_refused_is_not_put_off_and_nor_is_a_tool_with_no_cooling_off():
    refusing, agreeing = (after(AFRAID, facts=FACTS | {"after_hours": True}) for _ in range(2))
    for call, words in ((refusing, NO["en"]), (agreeing, YES["en"])):
        call.check(*sending(1200))
        call.hear(AFRAID, words)
    for verdict in (refusing.check(*sending(1200)), agreeing.check("change_phone_number")):
        assert (verdict.decision, verdict.put_off, verdict.say) == ("escalate", None, POLICY.nobody_free)
    assert "24 hours" in agreeing.check("send_wire").say


def test_after_a_no_even_a_small_sum_is_asked_about():
    call = after(AFRAID)
    call.check(*sending(1200))
    call.hear(CALM, "No, don't send anything.")
    assert not call.check(*sending(490))


def test_the_key_for_duress_counts_over_a_question_that_it_cuts_off():
    call = after(AFRAID)
    call.agent_said(call.check(*sending(1200), asked=False).say[:20], interrupted=True)
    assert call.press("9") == "duress"


def test_by_day_a_person_takes_over():
    call = after(AFRAID)
    call.check(*sending(1200))
    call.press("0")
    verdict = call.check(*sending(1200))
    assert verdict.put_off is None and verdict.say == POLICY.handover["en"]


def test_a_signal_is_remembered_and_each_tool_has_its_own_threshold():
    call = after(CALM)
    call.signal("fraud_score", 0.4)
    assert call.preview(*sending(1200)) and call.preview("send_wire").cues == ["fraud_score"]
    call.signal("Fraud_Score", 0.9)
    call.signal("fraud_score", 0)
    for _ in range(20):
        call.hear(CALM, "Okay.")
    assert Call.from_json(call.to_json()).check(*sending(1200)).cues == ["fraud_score"]


def test_a_new_signal_takes_back_an_unused_yes_and_a_repeated_one_does_not():
    call = after(CALM)
    call.signal("fraud_score", 0.9)
    call.check(*sending(1200))
    call.press("1")
    call.signal("fraud_score", 0.95)
    assert call.preview(*sending(1200))
    call.signal("held_last_call")
    assert not call.check(*sending(1200))


@pytest.mark.parametrize(
    ("name", "strength", "cause"),
    [
        ("fraud_scor", 1, "did you mean 'fraud_score'"),
        ("fraud_score", 90, "0 to 1"),
        ("fraud_score", float("nan"), "0 to 1"),
    ],
)
def test_a_bad_signal_is_refused(name, strength, cause):
    with pytest.raises(DataError, match=cause):
        Call(POLICY).signal(name, strength)


def test_a_log_with_signals_keys_and_conditions_replays_to_its_own_verdicts(tmp_path):
    call = after(CALM, log=(file := tmp_path / "log"))
    verdicts = [call.check(*sending(1200))]
    call.signal("fraud_score", 0.9)
    verdicts += [call.check(*sending(5)), call.check(*sending(1200))]
    call.press("1")
    verdicts += [call.check(*sending(1200))]
    assert [verdict.decision for verdict in verdicts] == ["allow", "allow", "check", "allow"]
    assert [verdict.decision for _, verdict in log.replay(file, POLICY)] == [
        "allow",
        "allow",
        "check",
        "allow",
    ]
    deafer = POLICY.model_copy(update={"thresholds": {"fraud_score": 0.95}})
    assert all(verdict for _, verdict in log.replay(file, deafer))
    assert "120000" not in json.dumps([json.loads(line)["events"] for line in file.read_text().splitlines()])
