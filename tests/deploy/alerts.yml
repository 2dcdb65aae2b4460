# For `promtool test rules`. Each case has trouble that fires, beside the like of it that must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a service is down when its last replica fails or leaves DNS
    interval: 1m
    input_series:
      - {series: 'up{job="ingest", instance="a"}', values: 1x10}
      - {series: 'up{job="ingest", instance="b"}', values: 0x10}
      - {series: 'up{job="classifier", instance="c"}', values: 1 1 0x8}
      - {series: 'up{job="pager-gateway", instance="d"}', values: 1 1 stale}
      - {series: 'up{job="feedback", instance="e"}', values: 1 1 1 1 0 1x5}
    alert_rule_test:
      - {alertname: ServiceDown, eval_time: 3m}
      - alertname: ServiceDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: classifier}
            exp_annotations: {summary: No replica of classifier answers.}
          - exp_labels: {severity: critical, job: pager-gateway}
            exp_annotations: {summary: No replica of pager-gateway answers.}

  - name: one restart is not instability
    interval: 1m
    input_series:
      - {series: 'up{job="ingest", instance="hung"}', values: 1 0x14}
      - {series: 'up{job="ingest", instance="upgraded"}', values: 1 1 0 1x12}
      - {series: 'process_start_time_seconds{job="ingest", instance="upgraded"}', values: 1 1 _ 2x12}
      - {series: 'process_start_time_seconds{job="feedback", instance="looping"}', values: 1+60x15}
    alert_rule_test:
      - alertname: ReplicaUnstable
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: ingest, instance: hung}
            exp_annotations: {summary: A replica of ingest hangs or keeps restarting.}
          - exp_labels: {severity: warning, job: feedback, instance: looping}
            exp_annotations: {summary: A replica of feedback hangs or keeps restarting.}

  - name: a brief outage is waited out
    interval: 30s
    input_series:
      - {series: 'emailvalet_outages_total{job="ingest"}', values: 0+30x20}
      - {series: 'emailvalet_outages_total{job="feedback"}', values: 0x6 9x14}
    alert_rule_test:
      - alertname: StorageUnavailable
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: ingest}
            exp_annotations: {summary: ingest can't reach Kafka or PostgreSQL.}

  - name: lag is judged by the time that it takes to clear
    interval: 1m
    input_series:
      - {series: 'emailvalet_consumer_lag{job="classifier"}', values: 3x15}
      - {series: 'emailvalet_events_handled_total{job="classifier"}', values: 500x15}
      - {series: 'emailvalet_consumer_lag{job="feedback"}', values: 5000x15}
      - {series: 'emailvalet_events_handled_total{job="feedback"}', values: 0+60000x15}
      - {series: 'emailvalet_consumer_lag{job="ingest"}', values: 0x15}
      - {series: 'emailvalet_events_handled_total{job="ingest"}', values: 0x15}
    alert_rule_test:
      - alertname: ConsumerBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: classifier}
            exp_annotations: {summary: classifier is more than a minute behind.}

  - name: a backlog that every replica reports is counted once
    interval: 1m
    input_series:
      - {series: 'emailvalet_outbox_rows{instance="a"}', values: 600x20 1500x20}
      - {series: 'emailvalet_outbox_rows{instance="b"}', values: 600x20 1500x20}
      - {series: 'emailvalet_pages_waiting{instance="a"}', values: 600x20 1500x20}
      - {series: 'emailvalet_pages_waiting{instance="b"}', values: 600x20 1500x20}
    alert_rule_test:
      - {alertname: OutboxGrowing, eval_time: 20m}
      - {alertname: PagesPilingUp, eval_time: 20m}
      - alertname: OutboxGrowing
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 1500 events have not reached Kafka.}
      - alertname: PagesPilingUp
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 1500 pages wait to be delivered.}

  - name: dead letters fire until they are retried, once however many replicas count them
    interval: 1m
    input_series:
      - {series: 'emailvalet_dead_letters_kept{job="classifier"}', values: 0x10 2x200 0x10}
      - {series: 'emailvalet_dead_letters_kept{job="feedback"}', values: 0x10 2x200 0x10}
    alert_rule_test:
      - {alertname: DeadLetters, eval_time: 5m}
      - alertname: DeadLetters
        eval_time: 200m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 2 events were set aside.}
      - {alertname: DeadLetters, eval_time: 220m}

  - name: pages are slow when a fifth are late, and not when a twentieth are
    interval: 1m
    input_series:
      - {series: 'emailvalet_page_seconds_bucket{le="15.0"}', values: 0+95x20 1980+80x20}
      - {series: 'emailvalet_page_seconds_bucket{le="60.0"}', values: 0+100x41}
      - {series: 'emailvalet_page_seconds_bucket{le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: PagesSlow, eval_time: 20m}
      - alertname: PagesSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a tenth of pages take more than 15 seconds.}

  - name: a kind of device fails even if it never delivered, and some dead webhooks are normal
    interval: 1m
    input_series:
      - {series: 'emailvalet_deliveries_total{kind="sms", outcome="failed"}', values: 0+2x30}
      - {series: 'emailvalet_deliveries_total{kind="webhook", outcome="failed"}', values: 0+9x30}
      - {series: 'emailvalet_deliveries_total{kind="webhook", outcome="delivered"}', values: 0+90x30}
    alert_rule_test:
      - alertname: DeliveriesFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, kind: sms}
            exp_annotations: {summary: Most deliveries by sms fail.}

  - name: failing accounts are a share of those of all replicas
    interval: 1m
    input_series:
      - {series: 'emailvalet_imap_accounts{instance="a", health="failing"}', values: 5x20 30x20}
      - {series: 'emailvalet_imap_accounts{instance="a", health="working"}', values: 5x41}
      - {series: 'emailvalet_imap_accounts{instance="b", health="working"}', values: 50x41}
    alert_rule_test:
      - {alertname: MailAccountsFailing, eval_time: 20m}
      - alertname: MailAccountsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a fifth of the IMAP accounts can't be checked.}
