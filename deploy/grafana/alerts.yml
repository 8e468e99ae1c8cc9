# Prometheus alert rules. Those about a queue need the broker's /metrics/per-object.
# Delay, suspect and dead-letter queues hold messages without a consumer by design.
groups:
  - name: harelane
    rules:
      # Without its metrics, a service's other alerts fall silent. The jobs are those of prometheus.yml.
      - alert: HarelaneServiceDown
        expr: up{job=~"broker|publisher|consumer"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.job }} {{ $labels.instance }} does not answer."

      - alert: HarelaneBacklogGrowing
        expr: |
          rabbitmq_queue_messages_ready{queue!="", queue!~"harelane[.]delay[.].*|.+[.](dead|suspect)"} > 100
            and deriv(rabbitmq_queue_messages_ready[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} has been growing for 10 minutes. Add consumers or workers."

      - alert: HarelaneNoConsumers
        expr: |
          rabbitmq_queue_messages_ready{queue!="", queue!~"harelane[.]delay[.].*|.+[.](dead|suspect)"} > 0
            and rabbitmq_queue_consumers == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Messages wait in {{ $labels.queue }}, and nothing consumes it."

      - alert: HarelaneDeadLetters
        expr: rabbitmq_queue_messages_ready{queue=~".+[.]dead"} > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.queue }} holds jobs that failed for good. Replay or purge them."

      - alert: HarelaneDiskLow
        expr: |
          rabbitmq_disk_space_available_bytes < 2 * rabbitmq_disk_space_available_limit_bytes
            or predict_linear(rabbitmq_disk_space_available_bytes[30m], 2 * 3600) < rabbitmq_disk_space_available_limit_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is near its disk limit, or will reach it within two hours."

      - alert: HarelanePublishersBlocked
        expr: rabbitmq_alarms_free_disk_space_watermark + rabbitmq_alarms_memory_used_watermark > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is out of disk or memory, and takes no messages."

      - alert: HarelaneQueueDamaged
        expr: harelane_queues_damaged > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} found damaged data. Its dashboard names the queue."

      - alert: HarelanePublisherNotReady
        expr: harelane_publisher_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The publisher {{ $labels.instance }} cannot publish, and answers 503."

      - alert: HarelaneConsumerPaused
        expr: harelane_consumer_paused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The consumer {{ $labels.instance }} is waiting for its target to come back."
