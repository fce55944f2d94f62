# The OCI spec that every container starts from. The values are those of awslabs/amazon-eks-ami.
ociVersion: "1.1.0"
root: {path: rootfs}
process:
  cwd: /
  user: {uid: 0, gid: 0}
  noNewPrivileges: true
  rlimits: [{type: RLIMIT_NOFILE, soft: 65536, hard: 1048576}]
  capabilities:
    bounding: &capabilities
      [CAP_AUDIT_WRITE, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_MKNOD,
       CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SETFCAP, CAP_SETGID, CAP_SETPCAP, CAP_SETUID,
       CAP_SYS_CHROOT]
    effective: *capabilities
    permitted: *capabilities
mounts:
  - {destination: /dev, type: tmpfs, source: tmpfs,
     options: [nosuid, strictatime, mode=755, size=65536k]}
  - {destination: /dev/mqueue, type: mqueue, source: mqueue, options: [nosuid, noexec, nodev]}
  - {destination: /dev/pts, type: devpts, source: devpts,
     options: [nosuid, noexec, newinstance, ptmxmode=0666, mode=0620, gid=5]}
  - {destination: /proc, type: proc, source: proc, options: [nosuid, noexec, nodev]}
  - {destination: /sys, type: sysfs, source: sysfs, options: [nosuid, noexec, nodev, ro]}
linux:
  namespaces: [{type: ipc}, {type: mount}, {type: network}, {type: pid}, {type: uts}]
  resources: {devices: [{allow: false, access: rwm}]}
  readonlyPaths: [/proc/bus, /proc/fs, /proc/irq, /proc/sys, /proc/sysrq-trigger]
  maskedPaths:
    [/proc/acpi, /proc/asound, /proc/kcore, /proc/keys, /proc/latency_stats, /proc/sched_debug,
     /proc/scsi, /proc/timer_list, /proc/timer_stats, /sys/firmware]
