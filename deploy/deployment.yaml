# Two replicas of the scheduler, of which the one that holds the Lease acts. Apply rbac.yaml first,
# and name your own build of the Containerfile as the image.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: gpuyard-state, namespace: gpuyard}
spec:
  # Both replicas mount it, and only the leader opens it. With no storage of this kind, use
  # ReadWriteOnce, one replica and the strategy Recreate.
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
# GKE, among others, admits a pod of this priority class only where a quota names the class.
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpuyard-critical, namespace: gpuyard}
spec:
  hard: {pods: "10"}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gpuyard, namespace: gpuyard}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: gpuyard}}
  template:
    metadata: {labels: {app.kubernetes.io/name: gpuyard}}
    spec:
      serviceAccountName: gpuyard
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: gpuyard}}
      containers:
        - name: scheduler
          image: gpuyard
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - kubernetes
            - --apply
            - --policy=fair-share
            - --state=/state
            - --log-mb=320
            - --metrics-host=0.0.0.0
            - --metrics-port=9750
          ports: [{name: metrics, containerPort: 9750}]
          startupProbe: {httpGet: {path: /healthz, port: metrics}, failureThreshold: 30}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 10}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, persistentVolumeClaim: {claimName: gpuyard-state}}
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
