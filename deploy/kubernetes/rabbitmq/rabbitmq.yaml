apiVersion: v1
kind: Service
metadata:
  name: rabbitmq
spec:
  selector:
    app.kubernetes.io/name: rabbitmq
  ports:
    - { name: amqp, port: 5672 }
    - { name: management, port: 15672 }
    - { name: metrics, port: 15692 }
---
# Stable node names. Nodes must find each other before any is ready.
apiVersion: v1
kind: Service
metadata:
  name: rabbitmq-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: rabbitmq
  ports:
    - { name: epmd, port: 4369 }
    - { name: cluster, port: 25672 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rabbitmq
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rabbitmq
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rabbitmq
  labels: &labels
    app.kubernetes.io/name: rabbitmq
spec:
  serviceName: rabbitmq-nodes
  replicas: 3
  podManagementPolicy: Parallel # after a full stop, no node is ready until a majority is back
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      initContainers:
        # Erlang takes its secret only from a file that nobody else can read.
        - name: cookie
          image: &image rabbitmq:4.2-management
          command: [sh, -ec, 'printf %s "$COOKIE" >.erlang.cookie; chmod 600 .erlang.cookie']
          workingDir: /var/lib/rabbitmq
          env:
            - name: COOKIE
              valueFrom:
                secretKeyRef: { name: harelane, key: ERLANG_COOKIE }
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 32Mi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/rabbitmq }
      containers:
        - name: rabbitmq
          image: *image
          env:
            - name: POD
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - { name: RABBITMQ_USE_LONGNAME, value: "true" }
            - { name: RABBITMQ_NODENAME, value: rabbit@$(POD).rabbitmq-nodes.harelane.svc.cluster.local }
            - name: RABBITMQ_DEFAULT_USER
              valueFrom:
                secretKeyRef: { name: harelane, key: RABBIT_USER }
            - name: RABBITMQ_DEFAULT_PASS
              valueFrom:
                secretKeyRef: { name: harelane, key: RABBIT_PASSWORD }
          ports:
            - { name: amqp, containerPort: 5672 }
            - { name: management, containerPort: 15672 }
            - { name: metrics, containerPort: 15692 }
          # No liveness probe: restarting a busy or recovering node only makes things worse.
          readinessProbe:
            tcpSocket: { port: amqp }
          lifecycle:
            preStop:
              exec:
                command: [rabbitmq-upgrade, await_online_quorum_plus_one, --timeout, "240"]
          securityContext: *locked
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
          volumeMounts:
            - { name: data, mountPath: /var/lib/rabbitmq }
            - { name: config, mountPath: /etc/rabbitmq/conf.d/30-cluster.conf, subPath: cluster.conf }
            - { name: scratch, mountPath: /tmp, subPath: tmp }
            - { name: scratch, mountPath: /var/log/rabbitmq, subPath: log }
      volumes:
        - name: config
          configMap: { name: rabbitmq }
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
