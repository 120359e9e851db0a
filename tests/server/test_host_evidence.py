"""Keys, signals, facts and the language, over the socket and over HTTP."""

import pytest
from carrier_lines import Twilio
from patient import http
from phone import phone
from support import CALM, ROOT, serving

SENDING = {"amount_cents": 120000, "payee": {"name": "Acme"}, "from_account": "000123456789"}
FACTS = {"new_payee": False, "sent_today_cents": 0, "after_hours": True}


@pytest.fixture(scope="module")
def address():
    with serving(ROOT / "examples/credit_union.toml", words="host") as listening:
        yield listening


def test_over_the_socket(address):
    with phone(address, "rate=16000&language=es") as call:
        call.say(CALM).send("end_turn", text="Hola.").send("facts", facts=FACTS)
        assert call.check("send_money", **SENDING) == "allow"
        assert call.send("signal", name="fraud_score", strength=0.9).check("send_money", **SENDING) == "check"
        assert call.received[-1]["say"].startswith("¿Envío")
        call.send("language", language="en").send("press", keys="9")
        escalation = call.next("escalate")
        assert "12 hours" in escalation["say"] and escalation["put_off"]["arguments"] == SENDING


def test_over_http_with_twilios_keys(address):
    url = f"http://{address}/v1/calls/CA1"

    def post(route, **body):
        return http.post(f"{url}/{route}", json=body)

    with Twilio(address, id="CA1", language="es") as call:
        call.opened()
        assert post("facts", facts=FACTS).status_code == post("signal", name="fraud_score").status_code == 204
        assert "did you mean 'fraud_score'" in post("signal", name="fraud").text
        assert post("press", keys="4821").json() == {"answer": None}
        assert post("check", tool="send_money", arguments=SENDING).json()["say"].startswith("¿Envío")
        assert post("language", language="en").status_code == 204
        call.send(call.key("1")).arrived()
        assert post("check", tool="send_money", arguments=SENDING).json()["decision"] == "allow"


@pytest.mark.parametrize("by", ["socket", "HTTP", None])
def test_a_yes_after_the_agent_started_on_something_else_is_no_answer(address, by):
    with phone(address, f"rate=16000&id={by}") as call:
        call.say(CALM).send("end_turn", text="Hello.").send("facts", facts=FACTS)
        assert call.send("signal", name="fraud_score").check("send_money", **SENDING) == "check"
        if by == "HTTP":
            http.post(f"http://{address}/v1/calls/HTTP/agent_started").raise_for_status()
        elif by:
            call.send("agent_started")
        call.say(0.3, CALM).send("end_turn", text="Yes.").send("agent_said", text="Are you alone?")
        assert call.check("send_money", **SENDING) == ("check" if by else "allow")
