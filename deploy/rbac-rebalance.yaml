# What berth kube --rebalance needs besides rbac.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berth-rebalance}
rules:
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-rebalance}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-rebalance}
subjects: [{kind: ServiceAccount, name: berth, namespace: berth-system}]
