# Example Prometheus rules. The runbook is in operations.md.
groups:
  - name: sqlward
    rules:
      - alert: SqlwardDown
        expr: up{job="sqlward"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "sqlward does not answer its scrape."}
      - alert: SqlwardSlowQueries
        expr: >
          histogram_quantile(0.99, sum by (database, target, le) (rate(mcp_query_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "p99 of {{ $labels.target }} on {{ $labels.database }} is over a second."}
      - alert: SqlwardDatabaseFailing
        expr: >
          sum by (database) (rate(mcp_query_errors_total{code=~"timeout|database_unavailable|circuit_open"}[5m]))
          / sum by (database) (rate(mcp_query_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of statements on {{ $labels.database }} time out or fail."}
      - alert: SqlwardCircuitOpen
        expr: mcp_circuit_open == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A breaker of {{ $labels.target }} stays open: see /admin/breakers."}
      - alert: SqlwardSheddingLoad
        expr: sum by (database) (rate(mcp_query_errors_total{code="overloaded"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The queue of {{ $labels.database }} is turning calls away."}
      - alert: SqlwardStatementSlowedDown
        expr: increase(mcp_latency_alerts_total[15m]) > 0
        labels: {severity: info}
        annotations: {summary: "A statement on {{ $labels.target }} is far slower than usual: see /admin/fingerprints."}
      - alert: SqlwardIndexWanted
        expr: increase(mcp_query_errors_total{code="too_expensive"}[1h]) > 20
        labels: {severity: info}
        annotations: {summary: "Statements on {{ $labels.target }} keep being refused: run sqlward advise."}
