apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: consumer
spec:
  scaleTargetRef:
    name: consumer
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: rabbitmq
      metadata:
        # Over AMQP a queue's depth leaves out running jobs, and busy workers would be scaled away.
        protocol: http
        excludeUnacknowledged: "false"
        hostFromEnv: RABBIT_MANAGEMENT_URL
        vhostName: /
        queueName: tasks
        mode: QueueLength
        value: "8" # messages per replica: its WORKERS, or more to tolerate a backlog
      authenticationRef:
        name: harelane
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: harelane
spec:
  secretTargetRef:
    - { parameter: username, name: harelane, key: RABBIT_USER }
    - { parameter: password, name: harelane, key: RABBIT_PASSWORD }
