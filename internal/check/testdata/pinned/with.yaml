---
{apiVersion: v1, kind: Node, metadata: {name: worker, labels: {topology.kubernetes.io/zone: a}}, status: {capacity: {cpu: '4', memory: 8Gi, pods: '110'}}}
