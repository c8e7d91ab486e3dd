---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: big}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 64}}}], restartPolicy: Never}}}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: picky}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1"}], nodeSelector: {pool: typo}, restartPolicy: Never}}}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: first}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 3}}}], restartPolicy: Never}}}}}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: second}, spec: {schedule: '0 * * * *', jobTemplate: {spec: {template: {spec: {containers: [{name: c, image: "main:1", resources: {requests: {cpu: 3}}}], restartPolicy: Never}}}}}}
