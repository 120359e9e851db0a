"""`heedful doctor`, and the gateway's benchmark."""

import pytest
from platforms import recorder
from rig import banking
from support import free_port, heedful, lines, serving

from heedful import Policy
from heedful.measure import gateway
from heedful.measure.doctor.examine import Target, examine

SECRETS = {"vapi": "v", "retell": "r", "elevenlabs": "e"}


def faults(address, platform="vapi", key=None, secret=None):
    findings = list(examine(Target(f"http://{address}", platform, key, secret)))
    return " ".join(each.text for each in findings if each.level == "fault"), findings


@pytest.mark.parametrize("platform", [*SECRETS, "mcp"])
def test_a_server_that_is_wired_well_passes_and_runs_logs_and_escalates_nothing(platform, tmp_path):
    policy = Policy.load("welfare").model_copy(update={"hearing_seconds": 60})
    with recorder() as tools:
        urls = {"tools_url": tools.url, "mcp_url": tools.url, "escalate_url": tools.url}
        keys = {"key": "full", "call_key": "calls", "vendor_secrets": SECRETS}
        with serving(policy, log=tmp_path / "log", language="es", **urls, **keys) as address:
            found, findings = faults(address, platform, "calls", SECRETS.get(platform))
        assert not found and findings[-1].text == "After the question and a yes, it is allowed."
        assert not tools.got and not any(log.read_text() for log in tmp_path.glob("log"))


def test_each_miswiring_is_named():
    nowhere = f"127.0.0.1:{free_port()}"
    assert "No answer from the server" in faults(nowhere)[0]
    with serving(banking(), tools_url=f"http://{nowhere}", key="full", vendor_secrets=SECRETS) as address:
        assert "refused the key" in faults(address, key="wrong")[0]
        found, _ = faults(address, key="full", secret="wrong")
        assert "cannot connect to its --tools URL" in found and "another HEEDFUL_VAPI_SECRET" in found
    with recorder() as other:
        assert "not this release of heedful" in faults(other.url.removeprefix("http://"))[0]


def test_the_command_fails_on_a_fault_and_warns_of_shadow_mode():
    with serving(banking(), shadow=True) as address:
        done = heedful("doctor", "--platform", "Retell", "--url", f"http://{address}/", "--json", status=1)
    levels = {each["text"]: each["level"] for each in lines(done)}
    assert levels["Shadow mode is on, so nothing is held."] == "warning"
    assert levels["The server has no --tools URL, so no tool can run."] == "fault"


def test_the_benchmark_goes_through_a_real_server():
    result = gateway.run(5, None)
    assert result.requests == 5 and result.direct_p50_ms > 0
