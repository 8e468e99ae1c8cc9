# What every Harelane pod has in common.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false # a Service named "rabbit" would otherwise overwrite RABBIT_PORT
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
- op: add
  path: /spec/template/spec/securityContext
  value:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: { type: RuntimeDefault }
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
- op: add
  path: /spec/template/spec/containers/0/envFrom
  value:
    - configMapRef: { name: harelane }
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: RABBIT_USER
    valueFrom:
      secretKeyRef: { name: harelane, key: RABBIT_USER }
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: RABBIT_PASSWORD
    valueFrom:
      secretKeyRef: { name: harelane, key: RABBIT_PASSWORD }
