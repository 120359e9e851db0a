"""What `GET /metrics` shows."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from heedful.guard.policy import Policy
from heedful.records import Turn, Verdict

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    def __init__(self, policy: Policy) -> None:
        self.guarded = set(policy.tools)
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.calls = Gauge("heedful_calls", "Calls and requests open now.", registry=registry)
        self.refused = Counter("heedful_refused", "Turned away at a limit.", ["limit"], registry=registry)
        self.lag = Gauge("heedful_lag_seconds", "How long audio waits to be heard.", registry=registry)
        self.faults = Gauge("heedful_fault", "1 while this part does not work.", ["part"], registry=registry)
        self.escalations = Counter("heedful_escalations", "Stored by this replica.", registry=registry)
        self.deliveries = Counter(
            "heedful_deliveries", "Tries at the webhook.", ["outcome"], registry=registry
        )
        self.shadow = Gauge("heedful_shadow", "1 in shadow mode.", registry=registry)
        self._turns = Counter("heedful_turns", "Caller turns.", registry=registry)
        self._unheard = Counter("heedful_turns_not_heard", "Turns, or audio, not heard.", registry=registry)
        self._flags = Counter(
            "heedful_flags", "Turns with a cue over its threshold.", ["cue"], registry=registry
        )
        self._verdicts = Counter(
            "heedful_verdicts", "On guarded tools.", ["tool", "decision"], registry=registry
        )
        self._holds = Counter("heedful_holds", "Tool calls held.", ["mode"], registry=registry)
        self._latency = Histogram(
            "heedful_verdict_seconds",
            "From a guarded tool call to its verdict.",
            buckets=_BUCKETS,
            registry=registry,
        )

    def turn(self, turn: Turn) -> None:
        self._turns.inc()
        if turn.state == "unknown":
            self._unheard.inc()
        for cue in turn.flags:
            self._flags.labels(cue).inc()

    def audio_lost(self) -> None:
        self._unheard.inc()

    def verdict(self, verdict: Verdict, seconds: float) -> None:
        if verdict.tool not in self.guarded:
            return  # other names come from clients, and would make labels without end
        self._latency.observe(seconds)
        self._verdicts.labels(verdict.tool, verdict.decision).inc()
        if (verdict.would or verdict.decision) != "allow":
            self._holds.labels("shadow" if verdict.would else "enforced").inc()
