# The kubelet's config for `gpuboot credential-provider`. The hosts are awslabs/amazon-eks-ami's.
apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
  - name: gpuboot
    args: [credential-provider]
    apiVersion: credentialprovider.kubelet.k8s.io/v1
    defaultCacheDuration: 12h0m0s
    matchImages:
      - "*.dkr.ecr.*.amazonaws.com"
      - "*.dkr-ecr.*.on.aws"
      - "*.dkr.ecr.*.amazonaws.com.cn"
      - "*.dkr-ecr.*.on.amazonwebservices.com.cn"
      - "*.dkr.ecr-fips.*.amazonaws.com"
      - "*.dkr-ecr-fips.*.on.aws"
      - "*.dkr.ecr.*.c2s.ic.gov"
      - "*.dkr.ecr.*.sc2s.sgov.gov"
      - "*.dkr.ecr.*.cloud.adc-e.uk"
      - "*.dkr.ecr.*.csp.hci.ic.gov"
      - "*.dkr.ecr.*.amazonaws.eu"
      - public.ecr.aws
      - ecr-public.aws.com
