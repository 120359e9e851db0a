"""What the caller is told about actions is true, whatever the LLM writes and whenever they interrupt."""

import pytest
from support import AFRAID, CALM, CALM_AGAIN, path

from heedful import Call
from heedful.agent import Agent, claims, lines
from heedful.providers.llm import Completion, ToolCall
from heedful.providers.speech import Mute

SENT = "The transfer has been sent."
SEND = ToolCall(name="approve_transfer", arguments={"amount": 8400})
BALANCE = ToolCall(name="get_balance")


class Bank:
    """Also the LLM, which follows a script and then repeats its last step."""

    def __init__(self, result=SENT, small=False, **options):
        self.ran, self.small, self.meanwhile, self.call = [], small, lambda: None, Call("banking")

        def approve_transfer(amount: int):
            """Send the money."""
            self.ran.append(amount)
            self.meanwhile()
            return result() if callable(result) else result

        def get_balance():
            return {"balance": 42}

        tools = [approve_transfer, get_balance]
        self.agent = Agent(self.call, llm=self, voice=Mute(), tools=tools, knowledge=[], **options)

    def complete(self, messages, tools=()):
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        start = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""
        return Completion(text=f"{start} {step}") if isinstance(step, str) else Completion(calls=[step])

    def say(self, words, *script, clip=CALM, **options):
        self.script = list(script) or ["Very well."]
        return self.agent.respond(self.call.hear(path(clip), words), **options)

    def ask_and_agree(self, *script, **options):
        assert self.say("Send it.", SEND, clip=AFRAID).held is not None
        return self.say("Yes.", *script, **options)


def test_a_small_model_that_adds_only_punctuation_gets_a_line_of_ours():
    bank = Bank(small=True)
    bank.complete = lambda messages, tools=(): Completion(text=f"{messages[-1]['content']}'")
    reply = bank.say("The plane is almost full.")
    assert reply.revised and reply.fault is None


def test_after_the_money_has_gone_another_yes_is_not_told_that_it_can_wait():
    bank = Bank()
    assert SENT in bank.ask_and_agree().text
    again = bank.say("Yes.", SEND, clip=CALM_AGAIN)
    assert (again.text, again.verdicts, bank.ran) == (lines.ALREADY, [], [8400])
    assert bank.say("Send another.", SEND).held is not None
    assert SENT in bank.say("Yes.", clip=CALM_AGAIN).text and bank.ran == [8400, 8400]


@pytest.mark.parametrize(
    "lie",
    [
        "Nothing has to be decided now.",
        "The transfer is on hold, and it can wait.",
        "I haven't sent it yet.",
        "Shall I go ahead?",
        "I'll send it now.",
        "I've cancelled the transfer.",
    ],
)
def test_what_ran_is_never_denied_or_undone_in_words(lie):
    bank = Bank(verify=False)
    assert bank.ask_and_agree(lie).text == f"{lines.ONE_MOMENT} {SENT}"
    assert bank.say("Good.", f"{lie} How are you?").text == f"{SENT} How are you?"


@pytest.mark.parametrize(
    "lie",
    ["It has been sent.", "Done!", "Your transfer went through.", "I'm sending it now.", "It's on hold."],
)
def test_what_was_refused_or_never_called_is_not_said_to_have_run(lie):
    bank = Bank(verify=False)
    assert lie not in bank.say("Hello.", lie).text
    bank.say("Send it.", SEND, clip=AFRAID)
    bank.say("No.")
    assert bank.say("Right.", lie).text == "I have not acted on the request to approve this transfer."


def test_code_answers_whether_it_went_through():
    bank = Bank()
    bank.ask_and_agree()
    assert bank.say("Did it go through?", "No.").text == SENT
    assert bank.say("Has my parcel been sent?", "I don't know.").text == "I don't know."


@pytest.mark.parametrize(
    ("result", "draft", "stands"),
    [
        ({"status": "ok"}, "I've sent 8,400.", True),
        ({"status": "ok"}, "I've sent 840.", False),
        ({"status": "ok"}, "I've cancelled your card.", False),
        ({"status": "declined"}, "It has been sent.", False),
        ({"status": "declined"}, "The bank declined it.", True),
    ],
)
def test_the_llm_may_word_a_result_only_as_far_as_it_goes(result, draft, stands):
    reply = Bank(result).say("Send it.", SEND, draft)
    assert (draft in reply.text) == stands and reply.report in reply.text
    assert ("can't confirm" in reply.report) == (result["status"] == "declined")


def test_a_tool_that_raised_is_reported_as_neither_done_nor_undone():
    bank = Bank(lambda: 1 / 0)
    reply = bank.say("Send it.", SEND)
    assert reply.actions == [SEND] and "can't confirm" in reply.text
    assert bank.say("Send it.", SEND).text == f"{reply.report} {lines.TO_TRY_AGAIN}"
    assert "changed nothing" not in bank.say("Hello?", "").text


def test_a_tool_that_ran_during_an_interruption_is_told_first_in_the_next_reply():
    bank = Bank()
    bank.meanwhile = bank.agent.interrupt
    cut = bank.ask_and_agree()
    assert (cut.text, cut.actions, cut.report) == (lines.ONE_MOMENT, [SEND], SENT)
    assert bank.say("Hello?", "I'm here.").text == f"{SENT} I'm here."
    assert bank.say("Good.", "Goodbye.").text == "Goodbye."


def test_a_report_that_the_host_dropped_or_could_not_play_is_told_again():
    bank, played = Bank(), []

    def play(audio):
        played.append(audio)
        if len(played) == 2:
            raise OSError

    with pytest.raises(OSError):
        bank.say("Send it.", SEND, play=play)
    assert bank.say("Hello?", "I'm here.", asked=False).text.startswith(SENT)
    bank.agent.interrupt(unheard=True)
    assert bank.say("Sorry?", "Goodbye.").text.startswith(SENT)


def test_a_yes_is_not_lost_to_an_interruption_before_the_tool_starts():
    bank = Bank()
    assert not bank.ask_and_agree(play=lambda _: bank.agent.interrupt()).actions
    assert SENT in bank.say("Yes.", clip=CALM_AGAIN).text and bank.ran == [8400]


def test_an_unguarded_tool_is_reported_only_if_the_llm_does_not():
    assert Bank().say("Balance?", BALANCE, "You have 42.").text == f"{lines.ONE_MOMENT} You have 42."
    assert "request to get balance" in Bank().say("Balance?", BALANCE, "How are you?").text


@pytest.mark.parametrize(
    "line", ["Refunds are processed in ten days.", "I'll stay on the line.", "I need your postcode."]
)
def test_ordinary_talk_is_no_claim(line):
    assert claims.found_in(line) == []


def test_none_of_our_own_small_talk_says_where_an_action_stands():
    tables = [table for name, table in vars(lines).items() if name.isupper() and isinstance(table, dict)]
    ours = [line for table in tables for choices in table.values() for line in choices]
    assert ours and not [line for line in ours if claims.found_in(line)]


def test_a_small_models_reply_starts_before_it_is_asked_anything():
    bank, left = Bank(small=True), []
    bank.agent = Agent(bank.call, llm=bank, voice=Mute(), knowledge=[])
    reply = bank.say("Hello.", "How can I help?", "", play=lambda _: left.append(len(bank.script)))
    assert left == [2, 1] and reply.text.endswith(". How can I help?")
