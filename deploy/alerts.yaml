# Prometheus alert rules. They expect the replicas to be scraped as the job "heedful".
groups:
  - name: heedful
    rules:
      - alert: HeedfulDown
        expr: up{job="heedful"} == 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: HeedfulStoreDown
        expr: heedful_fault{part="store"} == 1
        for: 30s
        labels: {severity: page}
        annotations: {summary: "The state store is down, so every guarded tool is held."}
      - alert: HeedfulEscalationsUndelivered
        expr: sum(increase(heedful_deliveries_total{outcome="failed"}[10m])) > 0
        for: 12m
        labels: {severity: page}
        annotations: {summary: "The webhook keeps failing. GET /v1/escalations lists who is waiting."}
      - alert: HeedfulFault
        expr: heedful_fault{part!="store"} == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "The {{ $labels.part }} of {{ $labels.instance }} has failed. /healthz says why."}
      - alert: HeedfulRefusingCalls
        expr: sum(increase(heedful_refused_total{limit=~"calls|load"}[5m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Calls are refused for want of capacity. Add a replica."}
      - alert: HeedfulSlowVerdicts
        expr: histogram_quantile(0.95, sum by (le) (rate(heedful_verdict_seconds_bucket[5m]))) > 2
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Callers wait over 2 s for verdicts."}
      - alert: HeedfulTurnsNotHeard
        expr: sum(rate(heedful_turns_not_heard_total[15m])) / sum(rate(heedful_turns_total[15m])) > 0.1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Over a tenth of turns are not heard. Check the audio's encoding and rate."}
      - alert: HeedfulInShadowMode
        expr: max(heedful_shadow) == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Nothing is being held. Silence this until you enforce."}
