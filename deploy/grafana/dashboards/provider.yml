apiVersion: 1
providers:
  - name: EmailValet
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
