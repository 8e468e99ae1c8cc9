# Scales the consumers by backlog, on either broker. Apply it after the base or the overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harelane

resources:
  - consumer.yaml
