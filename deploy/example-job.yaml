# A job for berth kube: broker -> filter (2 pods) -> expand -> store. See docs/kubernetes.md.
apiVersion: apps/v1
kind: Deployment
metadata: {name: filter}
spec:
  replicas: 2
  selector:
    matchLabels: {app: filter}
  template:
    metadata:
      labels: {app: filter, job: clicks}
      annotations:
        berth/job: clicks
        berth/pods: "3"
        berth/operator: filter
        berth/max-latency: 5ms
        berth/endpoints: "{broker: {zone: a}}"
        berth/streams: "[{from: broker, rate: 100}, {to: expand, rate: 5}]"
    spec:
      schedulingGates: [{name: berth/placement}]
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: expand}
spec:
  replicas: 1
  selector:
    matchLabels: {app: expand}
  template:
    metadata:
      labels: {app: expand, job: clicks}
      annotations:
        berth/job: clicks
        berth/pods: "3"
        berth/operator: expand
        berth/endpoints: "{store: {zone: b}}"
        berth/streams: "[{to: store, rate: 60}]"
    spec:
      schedulingGates: [{name: berth/placement}]
      terminationGracePeriodSeconds: 0
      containers:
        - name: main
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 500m, memory: 64Mi}
