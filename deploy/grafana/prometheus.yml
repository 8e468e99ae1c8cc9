# Scrapes the three services from inside the Compose network.
# Import dashboard.json into a Grafana that reads this Prometheus.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: broker
    # Plain /metrics sums the queues, and so cannot say which one is growing.
    metrics_path: /metrics/per-object
    static_configs:
      - targets: ["broker:15692"]

  # A lookup by DNS finds every replica.
  - job_name: publisher
    dns_sd_configs:
      - { names: [publisher], type: A, port: 8080 }

  - job_name: consumer
    dns_sd_configs:
      - { names: [consumer], type: A, port: 8081 }
