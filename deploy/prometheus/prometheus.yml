global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: emailvalet
    # Docker's DNS answers a service's name with the address of each replica.
    dns_sd_configs:
      - names: [ingest, classifier, pager-gateway, feedback]
        type: A
        port: 8000
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: job
