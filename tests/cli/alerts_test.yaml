# For `promtool test rules`. Node a fails after 5 minutes, b keeps trying to boot, and c is sound.
rule_files: [../../cloud-init/prometheus/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gpuboot_ready{instance="a", reason="Ready"}', values: 1x4 stale}
      - {series: 'gpuboot_ready{instance="a", reason="GpuUnhealthy"}', values: _x5 0x40}
      - {series: 'gpuboot_gpu_healthy{instance="a", gpu="2"}', values: 1x4 0x40}
      - {series: 'gpuboot_gpu_check{instance="a", gpu="1", check="nvlink"}', values: 1x45}
      - {series: 'gpuboot_efa_healthy{instance="a", address="missing"}', values: 0x45}
      - {series: 'gpuboot_check_passed{instance="a", check="fsx"}', values: 0x45}
      - {series: 'gpuboot_boot_seconds{instance="a"}', values: 1300x45}
      - {series: 'gpuboot_ready{instance="b", reason="Installing"}', values: 0x9 stale}
      - {series: 'gpuboot_ready{instance="b", reason="PullingImages"}', values: _x10 0x35}
      - {series: 'gpuboot_ready{instance="c", reason="Ready"}', values: 1x45}
      - {series: 'gpuboot_gpu_healthy{instance="c", gpu="0"}', values: 1x45}
      - {series: 'gpuboot_gpu_check{instance="c", gpu="0", check="nvlink"}', values: 0x45}
      - {series: 'gpuboot_efa_healthy{instance="c", address="0000:4f:00.0"}', values: 1x45}
      - {series: 'gpuboot_check_passed{instance="c", check="fsx"}', values: 1x45}
      - {series: 'gpuboot_boot_seconds{instance="c"}', values: 40x45}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="GpuNodeFailed", instance="a"}', value: 1}
          - {labels: '{alertname="GpuFaulty", instance="a"}', value: 1}
          - {labels: '{alertname="GpuDegraded", instance="a"}', value: 1}
          - {labels: '{alertname="EfaDown", instance="a"}', value: 1}
          - {labels: '{alertname="GpuNodeCheckFailed", instance="a"}', value: 1}
          - {labels: '{alertname="GpuNodeNotReady", instance="b"}', value: 1}
      - expr: count(ALERTS{alertstate="firing", alertname="GpuNodeBootsSlow"})
        eval_time: 31m
        exp_samples: [{labels: "{}", value: 1}]
