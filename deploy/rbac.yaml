# All that `gpuyard serve kubernetes` needs. Shadow mode needs only gpuyard-look. To keep a trial to
# one namespace, bind gpuyard-act with a RoleBinding in that namespace instead.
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
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - apiGroups: [scheduling.k8s.io, scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch]
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuyard-act}
rules:
  - {apiGroups: [""], resources: [pods/binding, pods/eviction, events], verbs: [create]}
  # To mark a waiting pod Unschedulable, which is what an autoscaler looks for.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # For claims that wait for their first consumer. Without such claims, this rule can go.
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuyard-lead, namespace: gpuyard}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuyard-lead, namespace: gpuyard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuyard-lead}
subjects: [{kind: ServiceAccount, name: gpuyard, namespace: gpuyard}]
