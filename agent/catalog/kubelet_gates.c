/* What the kubelets of Kubernetes 1.29 to 1.34 answer when they are given each gate. */
#include "catalog/kubelet_gates.h"

#include "base/spelling.h"

typedef struct Release {
    int minor;
    const char *gates;
} Release;

/* The first row has those that 1.29 had already. */
static const Release additions[] = {
    {0, "APIListChunking APIPriorityAndFairness APIResponseCompression APISelfSubjectReview "
        "APIServerIdentity APIServerTracing AdmissionWebhookMatchConditions "
        "AggregatedDiscoveryEndpoint AllAlpha AllBeta AllowServiceLBStatusOnNonLB "
        "AnyVolumeDataSource AppArmor CPUManager CPUManagerPolicyAlphaOptions "
        "CPUManagerPolicyBetaOptions CPUManagerPolicyOptions CRDValidationRatcheting "
        "CSIMigrationAzureFile CSIMigrationPortworx CSIMigrationRBD CSINodeExpandSecret "
        "CSIVolumeHealth CloudControllerManagerWebhook CloudDualStackNodeIPs ClusterTrustBundle "
        "ClusterTrustBundleProjection ComponentSLIs ConsistentHTTPGetHandlers "
        "ConsistentListFromCache ContainerCheckpoint ContextualLogging "
        "CronJobsScheduledAnnotation CrossNamespaceVolumeDataSource CustomCPUCFSQuotaPeriod "
        "CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates "
        "DevicePluginCDIDevices DisableCloudProviders DisableKubeletCloudCredentialProviders "
        "DisableNodeKubeProxyVersion DynamicResourceAllocation EfficientWatchResumption "
        "ElasticIndexedJob EventedPLEG ExecProbeTimeout ExpandedDNSConfig "
        "ExperimentalHostUserNamespaceDefaulting GracefulNodeShutdown "
        "GracefulNodeShutdownBasedOnPodPriority HPAContainerMetrics HPAScaleToZero "
        "HonorPVReclaimPolicy IPTablesOwnershipCleanup ImageMaximumGCAge "
        "InPlacePodVerticalScaling InTreePluginAWSUnregister InTreePluginAzureDiskUnregister "
        "InTreePluginAzureFileUnregister InTreePluginGCEUnregister "
        "InTreePluginOpenStackUnregister InTreePluginPortworxUnregister InTreePluginRBDUnregister "
        "InTreePluginvSphereUnregister JobBackoffLimitPerIndex JobPodFailurePolicy "
        "JobPodReplacementPolicy JobReadyPods KMSv1 KMSv2 KMSv2KDF "
        "KubeProxyDrainingTerminatingNodes KubeletCgroupDriverFromCRI KubeletInUserNamespace "
        "KubeletPodResources KubeletPodResourcesDynamicResources KubeletPodResourcesGet "
        "KubeletPodResourcesGetAllocatable KubeletSeparateDiskGC KubeletTracing "
        "LegacyServiceAccountTokenCleanUp LegacyServiceAccountTokenTracking LoadBalancerIPMode "
        "LocalStorageCapacityIsolationFSQuotaMonitoring LogarithmicScaleDown LoggingAlphaOptions "
        "LoggingBetaOptions MatchLabelKeysInPodAffinity MatchLabelKeysInPodTopologySpread "
        "MaxUnavailableStatefulSet MemoryManager MemoryQoS MinDomainsInPodTopologySpread "
        "MinimizeIPTablesRestore MultiCIDRServiceAllocator NFTablesProxyMode "
        "NewVolumeManagerReconstruction NodeInclusionPolicyInPodTopologySpread NodeLogQuery "
        "NodeOutOfServiceVolumeDetach NodeSwap OpenAPIEnums PDBUnhealthyPodEvictionPolicy "
        "PersistentVolumeLastPhaseTransitionTime PodAndContainerStatsFromCRI PodDeletionCost "
        "PodDisruptionConditions PodHostIPs PodIndexLabel PodLifecycleSleepAction "
        "PodReadyToStartContainersCondition PodSchedulingReadiness ProcMountType "
        "ProxyTerminatingEndpoints QOSReserved ReadWriteOncePod RecoverVolumeExpansionFailure "
        "RemainingItemCount RemoveSelfLink RotateKubeletServerCertificate "
        "RuntimeClassInImageCriApi SELinuxMountReadWriteOncePod SchedulerQueueingHints "
        "SecurityContextDeny SeparateCacheWatchRPC SeparateTaintEvictionController "
        "ServerSideApply ServerSideFieldValidation ServiceAccountTokenJTI "
        "ServiceAccountTokenNodeBinding ServiceAccountTokenNodeBindingValidation "
        "ServiceAccountTokenPodNodeInfo ServiceNodePortStaticSubrange SidecarContainers "
        "SizeMemoryBackedVolumes SkipReadOnlyValidationGCE StableLoadBalancerNodeSet "
        "StatefulSetAutoDeletePVC StatefulSetStartOrdinal StorageVersionAPI StorageVersionHash "
        "StructuredAuthenticationConfiguration StructuredAuthorizationConfiguration "
        "TopologyAwareHints TopologyManagerPolicyAlphaOptions TopologyManagerPolicyBetaOptions "
        "TopologyManagerPolicyOptions TranslateStreamCloseWebsocketRequests "
        "UnauthenticatedHTTP2DOSMitigation UnknownVersionInteroperabilityProxy "
        "UserNamespacesPodSecurityStandards UserNamespacesSupport ValidatingAdmissionPolicy "
        "VolumeAttributesClass VolumeCapacityPriority WatchBookmark "
        "WatchFromStorageWithoutResourceVersion WatchList WinDSR WinOverlay WindowsHostNetwork "
        "ZeroLimitedNominalConcurrencyShares"},
    {30, "APIServingWithRoutine AppArmorFields CustomResourceFieldSelectors "
         "InformerResourceVersion JobManagedBy JobSuccessPolicy MutatingAdmissionPolicy "
         "PortForwardWebsockets RecursiveReadOnlyMounts RelaxedEnvironmentVariableValidation "
         "RetryGenerateName SELinuxMount ServiceTrafficDistribution StorageNamespaceIndex "
         "StorageVersionMigrator StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks "
         "WatchListClient"},
    {31, "AllowDNSOnlyNodeCSR AllowInsecureKubeletCertificateSigningRequests "
         "AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors "
         "ConcurrentWatchObjectDecode CoordinatedLeaderElection DRAControlPlaneController "
         "DisableAllocatorDualWrite ImageVolume ReloadKubeletServerCertificateFile "
         "ResilientWatchCacheInitialization ResourceHealthStatus SupplementalGroupsPolicy "
         "WatchCacheInitializationPostStartHook"},
    {32, "AllowOverwriteTerminationGracePeriodSeconds AllowUnsafeMalformedObjectDeletion "
         "BtreeWatchCache CBORServingAndStorage ClientsAllowCBOR ClientsPreferCBOR ComponentFlagz "
         "ComponentStatusz DRAAdminAccess DRAResourceClaimDeviceStatus "
         "ExternalServiceAccountTokenSigner InPlacePodVerticalScalingAllocatedStatus "
         "InPlacePodVerticalScalingExclusiveCPUs KubeletCrashLoopBackOffMax "
         "KubeletFineGrainedAuthz KubeletRegistrationGetOnExistsOnly OrderedNamespaceDeletion "
         "PodLevelResources PodLifecycleSleepActionAllowZero PodLogsQuerySplitStreams "
         "RelaxedDNSSearchValidation RemoteRequestHeaderUID SELinuxChangePolicy "
         "SchedulerAsyncPreemption ServiceAccountNodeAudienceRestriction SystemdWatchdog "
         "WindowsCPUAndMemoryAffinity WindowsGracefulNodeShutdown"},
    {33, "AggregatedDiscoveryRemoveBetaType AllowParsingUserUIDFromCertAuth ContainerStopSignals "
         "DRADeviceTaints DRAPartitionableDevices DRAPrioritizedList DeclarativeValidation "
         "DeclarativeValidationTakeover DeploymentReplicaSetTerminatingReplicas "
         "DisableCPUQuotaWithExclusiveCPUs GitRepoVolumeDriver HPAConfigurableTolerance "
         "InOrderInformers KubeletEnsureSecretPulledImages KubeletPSI "
         "KubeletServiceAccountTokenForCredentialProviders LegacySidecarContainers "
         "ListFromCacheSnapshot MutableCSINodeAllocatableCount PodObservedGenerationTracking "
         "PodTopologyLabelsAdmission PreferSameTrafficDistribution "
         "ReduceDefaultCrashLoopBackOffDecay SchedulerPopFromBackoffQ StorageCapacityScoring "
         "StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf "
         "StrictIPCIDRValidation"},
    {34, "ClearingNominatedNodeNameAfterBinding ContainerRestartRules DRAConsumableCapacity "
         "DRADeviceBindingConditions DRAExtendedResource DRASchedulerFilterTimeout "
         "DetectCacheInconsistency EnvFiles HostnameOverride "
         "InPlacePodVerticalScalingExclusiveMemory MatchLabelKeysInPodTopologySpreadSelectorMerge "
         "NominatedNodeNameForExpectation PodCertificateRequest PreventStaticPodAPIReferences "
         "RelaxedServiceNameValidation SchedulerAsyncAPICalls SizeBasedListCostEstimate "
         "StatefulSetSemanticRevisionComparison "
         "StructuredAuthenticationConfigurationEgressSelector "
         "TokenRequestServiceAccountUIDValidation"},
};

/* The first row has those that it had lost already. */
static const Release removals[] = {
    {29, "CSIInlineVolume CSIMigration CSIMigrationAWS CSIMigrationvSphere CronJobTimeZone "
         "DelegateFSGroupToCSIDriver DevicePlugins DisableAcceleratorUsageMetrics "
         "DownwardAPIHugePages DynamicKubeletConfig EndpointSliceTerminatingCondition "
         "EphemeralContainers ExpandCSIVolumes ExpandPersistentVolumes GRPCContainerProbe "
         "IPv6DualStack JobMutableNodeSchedulingDirectives JobTrackingWithFinalizers "
         "KubeletCredentialProviders LegacyServiceAccountTokenNoAutoGeneration "
         "LocalStorageCapacityIsolation MixedProtocolLBService MultiCIDRRangeAllocator "
         "NetworkPolicyStatus OpenAPIV3 PodHasNetworkCondition PodOverhead PodSecurity "
         "ProbeTerminationGracePeriod RetroactiveDefaultStorageClass "
         "RotateKubeletClientCertificate RuntimeClass SeccompDefault ServiceIPStaticSubrange "
         "ServiceInternalTrafficPolicy StartupProbe StreamingProxyRedirects SupportNodePidsLimit "
         "SupportPodPidsLimit TTLAfterFinished TopologyManager UserNamespacesStatelessPodsSupport "
         "WindowsHostProcessContainers"},
    {30, "APISelfSubjectReview CSIMigrationAzureFile ExpandedDNSConfig "
         "ExperimentalHostUserNamespaceDefaulting IPTablesOwnershipCleanup KubeletPodResources "
         "KubeletPodResourcesGetAllocatable LegacyServiceAccountTokenTracking "
         "MinimizeIPTablesRestore ProxyTerminatingEndpoints RemoveSelfLink SecurityContextDeny"},
    {31, "APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret ConsistentHTTPGetHandlers "
         "CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates "
         "InTreePluginAWSUnregister InTreePluginAzureDiskUnregister "
         "InTreePluginAzureFileUnregister InTreePluginGCEUnregister "
         "InTreePluginOpenStackUnregister InTreePluginRBDUnregister InTreePluginvSphereUnregister "
         "JobReadyPods ReadWriteOncePod ServiceNodePortStaticSubrange SkipReadOnlyValidationGCE"},
    {32, "CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF "
         "LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread "
         "NewVolumeManagerReconstruction NodeOutOfServiceVolumeDetach PodHostIPs ServerSideApply "
         "ServerSideFieldValidation StableLoadBalancerNodeSet ValidatingAdmissionPolicy "
         "ZeroLimitedNominalConcurrencyShares"},
    {33, "APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmor "
         "AppArmorFields CPUManager DisableCloudProviders DisableKubeletCloudCredentialProviders "
         "EfficientWatchResumption JobPodFailurePolicy KubeProxyDrainingTerminatingNodes "
         "PDBUnhealthyPodEvictionPolicy PersistentVolumeLastPhaseTransitionTime RemainingItemCount "
         "VolumeCapacityPriority WatchBookmark"},
    {34, "DevicePluginCDIDevices ElasticIndexedJob LegacySidecarContainers PodDisruptionConditions "
         "StatefulSetStartOrdinal"},
};

static const Release locked_on[] = {
    {29, "APIListChunking APIPriorityAndFairness APISelfSubjectReview CPUManager "
         "CSIMigrationAzureFile CSINodeExpandSecret CustomResourceValidationExpressions "
         "EfficientWatchResumption ExpandedDNSConfig IPTablesOwnershipCleanup JobReadyPods KMSv2 "
         "KMSv2KDF KubeletPodResources KubeletPodResourcesGetAllocatable "
         "LegacyServiceAccountTokenTracking MinimizeIPTablesRestore NodeOutOfServiceVolumeDetach "
         "ProxyTerminatingEndpoints ReadWriteOncePod RemainingItemCount RemoveSelfLink "
         "ServerSideApply ServerSideFieldValidation ServiceNodePortStaticSubrange WatchBookmark"},
    {30, "AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint CloudDualStackNodeIPs "
         "ConsistentHTTPGetHandlers HPAContainerMetrics LegacyServiceAccountTokenCleanUp "
         "MinDomainsInPodTopologySpread NewVolumeManagerReconstruction PodHostIPs "
         "PodSchedulingReadiness StableLoadBalancerNodeSet ValidatingAdmissionPolicy "
         "ZeroLimitedNominalConcurrencyShares"},
    {31, "AppArmor AppArmorFields DevicePluginCDIDevices DisableCloudProviders "
         "DisableKubeletCloudCredentialProviders ElasticIndexedJob JobPodFailurePolicy "
         "KubeProxyDrainingTerminatingNodes LogarithmicScaleDown PDBUnhealthyPodEvictionPolicy "
         "PersistentVolumeLastPhaseTransitionTime PodDisruptionConditions StatefulSetStartOrdinal"},
    {32, "ComponentSLIs CronJobsScheduledAnnotation CustomResourceFieldSelectors "
         "LoadBalancerIPMode MemoryManager PodIndexLabel RetryGenerateName ServiceAccountTokenJTI "
         "ServiceAccountTokenNodeBindingValidation ServiceAccountTokenPodNodeInfo "
         "SizeMemoryBackedVolumes StatefulSetAutoDeletePVC StrictCostEnforcementForVAP "
         "StrictCostEnforcementForWebhooks StructuredAuthorizationConfiguration"},
    {33, "AnyVolumeDataSource BtreeWatchCache CPUManagerPolicyOptions CRDValidationRatcheting "
         "CSIMigrationPortworx HonorPVReclaimPolicy JobBackoffLimitPerIndex JobSuccessPolicy "
         "MatchLabelKeysInPodAffinity NFTablesProxyMode NodeInclusionPolicyInPodTopologySpread "
         "RecursiveReadOnlyMounts ServiceAccountTokenNodeBinding ServiceTrafficDistribution "
         "SidecarContainers TopologyAwareHints"},
    {34, "APIServerTracing AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors "
         "AuthorizeWithSelectors ConsistentListFromCache JobPodReplacementPolicy "
         "KubeletCgroupDriverFromCRI KubeletTracing MultiCIDRServiceAllocator NodeSwap "
         "OrderedNamespaceDeletion PodLifecycleSleepAction PodLifecycleSleepActionAllowZero "
         "RecoverVolumeExpansionFailure RelaxedDNSSearchValidation "
         "RelaxedEnvironmentVariableValidation ResilientWatchCacheInitialization "
         "SchedulerQueueingHints SeparateTaintEvictionController StreamingCollectionEncodingToJSON "
         "StreamingCollectionEncodingToProtobuf StructuredAuthenticationConfiguration WinDSR "
         "WinOverlay"},
};

static const Release locked_off[] = {
    {29, "ExperimentalHostUserNamespaceDefaulting"},
    {32, "AllowServiceLBStatusOnNonLB"},
    {33, "WatchFromStorageWithoutResourceVersion"},
};

#define FIND(releases, name) find(releases, ARRAY_SIZE(releases), name)

static int find(const Release *releases, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (spelling_is_listed(releases[i].gates, name))
            return releases[i].minor;
    }
    return -1;
}

KubeletGate kubelet_gate_state(const char *name, int minor, int *ret_since)
{
    int added = FIND(additions, name), removed = FIND(removals, name);
    int on = FIND(locked_on, name), off = FIND(locked_off, name);
    if (added < 0 && removed < 0)
        return KUBELET_GATE_UNKNOWN;
    if (removed >= 0 && minor >= removed) {
        *ret_since = removed;
        return KUBELET_GATE_REMOVED;
    }
    if (minor < added && minor >= KUBELET_GATES_OLDEST) {
        *ret_since = added;
        return KUBELET_GATE_NOT_YET;
    }
    *ret_since = on >= 0 ? on : off;
    if (*ret_since < 0 || minor < *ret_since)
        return KUBELET_GATE_FREE;
    return on >= 0 ? KUBELET_GATE_LOCKED_ON : KUBELET_GATE_LOCKED_OFF;
}

char *kubelet_gate_nearest(const char *name)
{
    char *nearest = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(additions) && !nearest; i++)
        nearest = spelling_nearest(additions[i].gates, name);
    return nearest;
}
