# The pair on the bundled broker. docs/deployment.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harelane

resources:
  - namespace.yaml
  - secret.yaml
  - broker.yaml
  - publisher.yaml
  - consumer.yaml

images:
  - name: harelane
    newName: harelane # the registry path that you pushed the image to
    newTag: latest

# Any setting of docs/settings.md may be added. A change rolls the pods.
configMapGenerator:
  - name: harelane
    literals:
      - RABBIT_HOST=broker
      - RABBIT_MANAGEMENT_URL=http://broker.harelane.svc:15672
      - QUEUE=tasks
      - SHUTDOWN_TIMEOUT=25s # keep each terminationGracePeriodSeconds above it

patches:
  - path: hardening.yaml
    target:
      labelSelector: app.kubernetes.io/name=harelane
      kind: Deployment|StatefulSet
