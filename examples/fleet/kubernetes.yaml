# A hub and three workers. Set the image and --allow, then:
#   benchmatrix hub init fleet --host benchmatrix-hub
#   kubectl create secret generic benchmatrix-hub --from-file fleet/hub.pem
#   kubectl create secret generic benchmatrix-worker --from-file fleet/worker.pem
#   kubectl apply -f kubernetes.yaml
apiVersion: v1
kind: Service
metadata:
  name: benchmatrix-hub
spec:
  selector: {app: benchmatrix-hub}
  ports:
    - {name: nats, port: 4222}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: benchmatrix-hub
spec:
  # Two hubs would each know only some of the workers.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: benchmatrix-hub}
  template:
    metadata:
      labels: {app: benchmatrix-hub}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
      containers:
        - name: hub
          image: benchmatrix:local
          args: [hub, --listen, "0.0.0.0:4222", --credentials, /credentials/hub.pem]
          ports:
            - {name: nats, containerPort: 4222}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: benchmatrix-hub, defaultMode: 288} # 0440
---
# In a StatefulSet, a worker that is restarted keeps its name.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: benchmatrix-worker
spec:
  replicas: 3
  serviceName: benchmatrix-worker
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: benchmatrix-worker}
  template:
    metadata:
      labels: {app: benchmatrix-worker}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532}
      # Workers on one node would share its cores and its network card.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: benchmatrix-worker}
      containers:
        - name: worker
          image: benchmatrix:local
          args:
            - worker
            - --hub=tls://benchmatrix-hub:4222
            - --credentials=/credentials/worker.pem
            - --allow=127.0.0.1 # Put the address of the server under test here.
            - --max-duration=1h
          # There is no CPU limit, as throttling would show up as the server's latency.
          resources:
            requests: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: credentials, mountPath: /credentials, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: benchmatrix-worker, defaultMode: 288} # 0440
