apiVersion: v1
kind: Config
current-context: kubelet
contexts:
  - name: kubelet
    context: {cluster: kubernetes, user: kubelet}
clusters:
  - name: kubernetes
    cluster:
      server: {{endpoint}}
      certificate-authority: /etc/kubernetes/pki/ca.crt
users:
  - name: kubelet
    user:
      exec:
        apiVersion: client.authentication.k8s.io/v1beta1
        command: {{gpuboot}}
        args: ["token", "--cluster-name", {{cluster}}, "--region", {{region}}]
