# The pair on a three-node RabbitMQ cluster, in place of the bundled broker.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: harelane

resources:
  - ../base
  - rabbitmq.yaml

configMapGenerator:
  - name: harelane
    behavior: merge
    literals:
      - RABBIT_HOST=rabbitmq-0.rabbitmq-nodes,rabbitmq-1.rabbitmq-nodes,rabbitmq-2.rabbitmq-nodes
      - RABBIT_MANAGEMENT_URL=http://rabbitmq.harelane.svc:15672
  - name: rabbitmq
    files: [cluster.conf]

patches:
  - patch: |
      { apiVersion: apps/v1, kind: StatefulSet, metadata: { name: broker }, $patch: delete }
  - patch: |
      { apiVersion: v1, kind: Service, metadata: { name: broker }, $patch: delete }
