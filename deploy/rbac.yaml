# All that `gpuyard serve kubernetes` needs. For shadow mode, leave out the last binding. To keep a
# trial to one namespace, make that one a RoleBinding in the namespace.
apiVersion: v1
kind: Namespace
metadata: {name: gpuyard}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gpuyard, namespace: gpuyard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuyard-look}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuyard-act}
rules:
  - {apiGroups: [""], resources: [pods/binding, pods/eviction], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuyard-look}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuyard-look}
subjects: [{kind: ServiceAccount, name: gpuyard, namespace: gpuyard}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuyard-act}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuyard-act}
subjects: [{kind: ServiceAccount, name: gpuyard, namespace: gpuyard}]
