# For the Dask Kubernetes operator. Put the image in your registry, and your S3 keys in the secret shelfcast-s3.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: shelfcast
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: shelfcast
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe:
            httpGet: {port: http-dashboard, path: /health}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: shelfcast, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, protocol: TCP}
        - {name: http-dashboard, port: 8787, protocol: TCP}
  worker:
    replicas: 16
    spec:
      containers:
        - name: worker
          image: shelfcast
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1", --memory-limit, 2GB]
          envFrom:
            - secretRef: {name: shelfcast-s3}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
---
# Dask's ports run any code that they are sent. Only the cluster, its operator and pods labelled as clients get in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: shelfcast
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: shelfcast}
  ingress:
    - from:
        - podSelector:
            matchLabels: {dask.org/cluster-name: shelfcast}
        - podSelector:
            matchLabels: {shelfcast: client}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: dask-operator}
