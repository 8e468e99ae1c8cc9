apiVersion: apps/v1
kind: Deployment
metadata:
  name: consumer
  labels: &labels
    app.kubernetes.io/name: harelane
    app.kubernetes.io/component: consumer
spec:
  # No replica count, so that applying this again does not undo scaling.
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 35
      shareProcessNamespace: true # the pod's init then reaps what a handler's command leaves behind
      containers:
        - name: consumer
          image: harelane
          args: [consumer]
          env:
            - name: WEBHOOK_URL
              valueFrom:
                secretKeyRef: { name: harelane, key: WEBHOOK_URL, optional: true }
            - name: WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: { name: harelane, key: WEBHOOK_SECRET, optional: true }
            - name: WEBHOOK_HEADERS
              valueFrom:
                secretKeyRef: { name: harelane, key: WEBHOOK_HEADERS, optional: true }
          ports:
            - { name: http, containerPort: 8081 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 256Mi }
