#!/bin/sh
# The life of a Database, as a scenario for `mini-apiserver explore`.

kubectl apply -f - <<END
apiVersion: example.com/v1
kind: Database
metadata: {name: shop}
spec: {replicas: 2, exposed: true}
END
kubectl wait database shop --for 'jsonpath={.status.readyReplicas}=2'

kubectl patch database shop --type merge -p '{"spec": {"replicas": 1}}'
kubectl patch database shop --type merge -p '{"spec": {"replicas": 2, "exposed": false}}'
kubectl delete database shop
