apiVersion: v1
kind: Service
metadata:
  name: broker
spec:
  selector:
    app.kubernetes.io/name: harelane
    app.kubernetes.io/component: broker
  ports:
    - { name: amqp, port: 5672 }
    - { name: management, port: 15672 }
    - { name: metrics, port: 15692 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
  labels: &labels
    app.kubernetes.io/name: harelane
    app.kubernetes.io/component: broker
spec:
  serviceName: broker
  replicas: 1 # it never replicates: a second pod would be a separate broker
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 35
      containers:
        - name: broker
          image: harelane
          args: [broker]
          env:
            # A sub-folder, since the volume's root may hold lost+found.
            - { name: BROKER_DATA_DIR, value: /data/broker }
          ports:
            - { name: amqp, containerPort: 5672 }
            - { name: management, containerPort: 15672 }
            - { name: metrics, containerPort: 15692 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 512Mi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
