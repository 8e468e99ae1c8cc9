apiVersion: v1
kind: Service
metadata:
  name: publisher
spec:
  selector:
    app.kubernetes.io/name: harelane
    app.kubernetes.io/component: publisher
  ports:
    - { name: http, port: 8080 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: publisher
  labels: &labels
    app.kubernetes.io/name: harelane
    app.kubernetes.io/component: publisher
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      terminationGracePeriodSeconds: 40
      containers:
        - name: publisher
          image: harelane
          args: [publisher]
          env:
            - name: API_KEYS
              valueFrom:
                secretKeyRef: { name: harelane, key: API_KEYS }
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # keeps serving until the Service stops sending requests here
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 256Mi }
