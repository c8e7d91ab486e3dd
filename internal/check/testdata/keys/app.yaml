---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {d: x}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: updated}, spec: {selector: {matchLabels: {a: updated}}, template: {metadata: {labels: {a: updated}}, spec: {containers: [{name: c, image: "main:1", env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: d}}}]}]}}}}
