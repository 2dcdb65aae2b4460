# Each alert has a section in docs/runbook.md and a case in tests/deploy/alerts.yml.
groups:
  - name: emailvalet
    rules:
      - alert: ServiceDown
        # A stopped container leaves DNS, so its `up` vanishes rather than falls to 0.
        expr: >
          absent(up{job="ingest"}) or absent(up{job="classifier"})
          or absent(up{job="pager-gateway"}) or absent(up{job="feedback"})
          or max by (job) (up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No replica of {{ $labels.job }} answers."}

      - alert: ReplicaUnstable
        expr: avg_over_time(up[10m]) < 0.5 or changes(process_start_time_seconds[15m]) >= 3
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A replica of {{ $labels.job }} hangs or keeps restarting."}

      - alert: StorageUnavailable
        expr: sum by (job) (rate(emailvalet_outages_total[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} can't reach Kafka or PostgreSQL."}

      - alert: ConsumerBehind
        # Fires for a queue that would take over a minute to clear, however short it is.
        expr: >
          sum by (job) (emailvalet_consumer_lag)
          > 60 * sum by (job) (rate(emailvalet_events_handled_total[5m]))
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.job }} is more than a minute behind."}

      - alert: OutboxGrowing
        expr: max(emailvalet_outbox_rows) > 1000
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} events have not reached Kafka."}

      - alert: DeadLetters
        expr: max(emailvalet_dead_letters_kept) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} events were set aside."}

      - alert: PagesSlow
        expr: histogram_quantile(0.9, sum by (le) (rate(emailvalet_page_seconds_bucket[5m]))) > 15
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of pages take more than 15 seconds."}

      - alert: PagesPilingUp
        expr: max(emailvalet_pages_waiting) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} pages wait to be delivered."}

      - alert: DeliveriesFailing
        expr: >
          sum by (kind) (rate(emailvalet_deliveries_total{outcome="failed"}[15m]))
          / sum by (kind) (rate(emailvalet_deliveries_total[15m])) > 0.5
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "Most deliveries by {{ $labels.kind }} fail."}

      - alert: MailAccountsFailing
        expr: sum(emailvalet_imap_accounts{health="failing"}) / sum(emailvalet_imap_accounts) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a fifth of the IMAP accounts can't be checked."}
