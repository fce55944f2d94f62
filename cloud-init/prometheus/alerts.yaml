# Alert rules for the metrics in report.metricsFile, which node_exporter's textfile collector reads.
# For the Prometheus Operator, put all of this under the spec of a PrometheusRule.
groups:
  - name: gpuboot
    rules:
      - alert: GpuNodeFailed
        expr: gpuboot_ready{reason!~"Ready|Installing|PullingImages|FetchingModels"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has failed: {{ $labels.reason }}"
          description: The Node's condition GpuNodeReady has the cause and the fix.

      # Whatever the reason, since a boot that keeps failing changes it with every try.
      - alert: GpuNodeNotReady
        expr: max without (reason) (gpuboot_ready) == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been ready for GPU pods for 20 minutes"
          description: The Node's condition GpuNodeReady says what it waits for.

      - alert: GpuFaulty
        expr: gpuboot_gpu_healthy == 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} has a fault"
          description: Its pods keep running. Drain the node, and reboot or replace it.

      - alert: GpuDegraded
        expr: gpuboot_gpu_check == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} warns in the check {{ $labels.check }}"
          description: The GPU is still advertised. The Node's events have the details.

      - alert: EfaDown
        expr: gpuboot_efa_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The EFA {{ $labels.address }} of {{ $labels.instance }} is down"
          description: Training across nodes will be slow, or fail. Replace the node.

      - alert: GpuNodeCheckFailed
        expr: gpuboot_check_passed == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Your check {{ $labels.check }} has failed on {{ $labels.instance }}"
          description: The Node's events have its output.

      # Karpenter deletes a node that has not joined in 15 minutes.
      - alert: GpuNodeBootsSlow
        expr: quantile(0.5, gpuboot_boot_seconds) > 600
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Half of the GPU nodes took over 10 minutes to become ready
          description: "`kubectl get nodes -o json | gpuboot fleet` shows which step takes the time."
