# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: only a work queue in trouble is reported
    interval: 1m
    input_series:
      - { series: 'rabbitmq_queue_messages_ready{queue="growing"}', values: 200+50x30 }
      - { series: 'rabbitmq_queue_consumers{queue="growing"}', values: 2x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="draining"}', values: 9000-50x30 }
      - { series: 'rabbitmq_queue_consumers{queue="draining"}', values: 2x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="abandoned"}', values: 3x30 }
      - { series: 'rabbitmq_queue_consumers{queue="abandoned"}', values: 0x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="unused"}', values: 0x30 }
      - { series: 'rabbitmq_queue_consumers{queue="unused"}', values: 0x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="harelane.delay.8s"}', values: 200+50x30 }
      - { series: 'rabbitmq_queue_consumers{queue="harelane.delay.8s"}', values: 0x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="growing.dead"}', values: 200+50x30 }
      - { series: 'rabbitmq_queue_consumers{queue="growing.dead"}', values: 0x30 }
      - { series: 'rabbitmq_queue_messages_ready{queue="draining.dead"}', values: 0x30 }
    promql_expr_test:
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{alertname="HarelaneDeadLetters", queue="growing.dead"}', value: 1 }
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HarelaneBacklogGrowing", queue="growing"}', value: 1 }
          - { labels: '{alertname="HarelaneNoConsumers", queue="abandoned"}', value: 1 }
          - { labels: '{alertname="HarelaneDeadLetters", queue="growing.dead"}', value: 1 }

  - name: a disk is reported when it is low or filling fast
    interval: 1m
    input_series:
      - { series: 'rabbitmq_disk_space_available_bytes{instance="low"}', values: 150x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{instance="low"}', values: 100x30 }
      - { series: 'rabbitmq_disk_space_available_bytes{instance="filling"}', values: 10000-100x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{instance="filling"}', values: 100x30 }
      - { series: 'rabbitmq_disk_space_available_bytes{instance="roomy"}', values: 10000-1x30 }
      - { series: 'rabbitmq_disk_space_available_limit_bytes{instance="roomy"}', values: 100x30 }
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="HarelaneDiskLow", instance="low"}', value: 1 }
          - { labels: '{alertname="HarelaneDiskLow", instance="filling"}', value: 1 }

  - name: a service is reported while it is unwell
    interval: 1m
    input_series:
      - { series: rabbitmq_alarms_free_disk_space_watermark, values: 0x20 }
      - { series: rabbitmq_alarms_memory_used_watermark, values: 1x10 0x9 }
      - { series: 'up{job="broker"}', values: 0x10 1x9 }
      - { series: harelane_queues_damaged, values: 1x10 0x9 }
      - { series: harelane_publisher_ready, values: 0x10 1x9 }
      - { series: harelane_consumer_paused, values: 1x10 0x9 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="HarelaneServiceDown"}', value: 1 }
          - { labels: '{alertname="HarelanePublishersBlocked"}', value: 1 }
          - { labels: '{alertname="HarelaneQueueDamaged"}', value: 1 }
          - { labels: '{alertname="HarelanePublisherNotReady"}', value: 1 }
          - { labels: '{alertname="HarelaneConsumerPaused"}', value: 1 }
      - expr: ALERTS
        eval_time: 15m
        exp_samples: []
