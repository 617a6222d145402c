apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
# Only the API server calls it, for logs, and only inside the private network namespace.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxPods: 250
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: ${DIR}/volume-plugins
# How soon a changed Secret reaches a pod's files.
syncFrequency: 10s
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
