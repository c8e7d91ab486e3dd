apiVersion: batch/v1
kind: CronJob
metadata: {name: hourly, namespace: default}
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: work, image: busybox}]
