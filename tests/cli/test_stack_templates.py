"""userData that CloudFormation puts together with Fn::Join and Fn::Sub."""
import json
import textwrap

import pytest
import yaml

from documents import findings, gpu_node, line_of, reports, said, spec_of

CDK_PIECES = [
    "#!/bin/bash\nset -o xtrace\n/etc/eks/bootstrap.sh ", {"Ref": "Cluster9EE0221C"},
    ' --kubelet-extra-args "--max-pods=17 --node-labels stack=', {"Ref": "AWS::StackName"},
    "\" --apiserver-endpoint '", {"Fn::GetAtt": ["Cluster9EE0221C", "Endpoint"]},
    "' --b64-cluster-ca ", {"Fn::GetAtt": "Cluster9EE0221C.CertificateAuthorityData"},
    "\nctr -n k8s.io i pull ", {"Fn::Join": [".", [
        {"Ref": "AWS::AccountId"}, "dkr.ecr", {"Fn::Sub": "${AWS::Region}.amazonaws.com/${Name}:1"}]]},
    "\n"]
SHORT_TAGS = """Fn::Base64: !Join
  - "\\n"
  - - "#!/bin/bash"
    - !Sub
      - PODS=${Pods}
      - Pods: 17
    - !Join ["", [/etc/eks/bootstrap.sh, " ", !Ref Cluster9EE0221C, " \\\\"]]
    - !Sub --kubelet-extra-args "--max-pods=${!PODS} --node-labels stack=${AWS::StackName}" \\
    - !Join [" ", [--apiserver-endpoint, !GetAtt Cluster9EE0221C.Endpoint, --b64-cluster-ca,
                   !GetAtt [Cluster9EE0221C, CertificateAuthorityData]]]
"""


def template(user_data):
    return {"Type": "AWS::EC2::LaunchTemplate",
            "Properties": {"LaunchTemplateData": {"ImageId": {"Ref": "Ami"}, "UserData": user_data}}}


def stack(**resources):
    return {"Parameters": {"UserData": {"Type": "String"}}, "Resources": resources}


def in_yaml(user_data):
    return ("Resources:\n  Nodes:\n    Properties:\n      LaunchTemplateData:\n        ImageId: !Ref Ami\n"
            "        UserData:\n" + textwrap.indent(user_data, " " * 10))


def substituted(text):
    return in_yaml("Fn::Base64: !Sub |\n" + textwrap.indent(text, "  "))


CDK_STACK = stack(Nodes=template({"Fn::Base64": {"Fn::Join": ["", CDK_PIECES[:8]]}}))


@pytest.mark.parametrize("text", [json.dumps(CDK_STACK, indent=1), yaml.safe_dump(CDK_STACK),
                                  in_yaml(SHORT_TAGS)], ids=["json", "yaml", "short tags"])
def test_a_joined_script_is_read(check, text):
    report = check(text)
    spec = spec_of(report)
    assert findings(report) == []
    assert spec["cluster"] == {
        "name": "${Cluster9EE0221C}", "apiServerEndpoint": "${Cluster9EE0221C.Endpoint}",
        "certificateAuthority": "${Cluster9EE0221C.CertificateAuthorityData}"}
    assert (spec["kubelet"]["maxPods"], spec["kubelet"]["labels"]) == (17, {"stack": "${AWS::StackName}"})
    assert spec_of(check(text, "--cluster", "prod"))["cluster"]["name"] == "prod"


def test_an_image_may_be_in_the_stacks_own_registry(check):
    text = json.dumps(stack(Nodes=template({"Fn::Base64": {"Fn::Join": ["", CDK_PIECES]}})))
    assert [image["name"] for image in spec_of(check(text.replace("${Name}", "vllm")))["images"]] == [
        "${AWS::AccountId}.dkr.ecr.${AWS::Region}.amazonaws.com/vllm:1"]
    assert "${Name}, so the setting that has it is left out" in said(check(text), "warning")


def test_a_mistake_in_joined_text_is_still_found(check):
    text = json.dumps(CDK_STACK, indent=1).replace("max-pods", "max-pod")
    error, = check(text)["diagnostics"]
    assert (error["code"], error["line"], error["fileLine"]) == ("unknown-flag", 3, line_of(text, "#!"))


def test_a_value_that_only_the_stack_knows_is_left_out_aloud(gpuboot, check):
    text = substituted("apiVersion: gpuboot/v1\nkind: GpuNode\nspec:\n  cluster: {name: ${Cluster}}\n"
                       "  gpu: {sharing: {mode: mps, replicas: ${Shares}}}\n")
    report = check(text)
    warning, = report["diagnostics"]
    assert report["valid"] and "${Shares}" in warning["message"]
    assert warning["line"] == line_of(text, "Shares") and "fileLine" not in warning
    gpuboot("generate", "userdata", "-", input=text, status=2)


def test_only_the_settings_with_a_placeholder_go_unjudged(check):
    error, = check(substituted(gpu_node(
        kubelet={"config": {"kubeReserved": {"cpu": "${Cpu}m", "memory": "2GB"}},
                 "flags": ["--eviction-hard=${Thresholds}", "--feature-gates=${Gates}"]},
        containerd={"config": '[plugins."io.containerd.grpc.v1.cri".containerd]\n'
                              'default_runtime_name = "${Runtime}"'})))["diagnostics"]
    assert error["severity"] == "error" and "2GB" in error["message"]


def test_a_script_is_passed_on_with_the_stacks_names(gpuboot):
    text = substituted("#!/bin/bash\necho ${AWS::Region} ${!HOME}\n")
    assert "\necho ${AWS::Region} ${HOME}\n" in gpuboot(
        "generate", "userdata", "--cluster", "demo", "-", input=text).stdout


def test_each_template_of_a_stack_is_checked(gpuboot):
    bastion = {"Type": "AWS::EC2::Instance", "Properties": {"UserData": "#!/bin/sh"}}
    nested = {"Type": "AWS::CloudFormation::Stack", "Properties": {"Parameters": {"UserData": {"Ref": "A"}}}}
    plain = {"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": {"ImageId": "ami-1"}}}
    text = json.dumps(stack(Bastion=bastion, Nested=nested, Plain=plain, **{
        name: template({"Fn::Base64": gpu_node(kubelet={"maxPods": pods})})
        for name, pods in (("Small", 5), ("Large", 50))}))
    assert [(each["name"], spec_of(each)["kubelet"]["maxPods"]) for each in reports(
        gpuboot("check", "--json", "-", input=text).stdout)] == [("Small", 5), ("Large", 50)]
    result = gpuboot("convert", "-", input=text)
    assert "maxPods: 5\n" in result.stdout and "only one is read" in result.stderr


def test_variables_that_multiply_each_other_end(check):
    value = "a"
    for _ in range(8):
        value = {"Fn::Sub": ["${A}" * 100, {"A": value}]}
    assert findings(check(json.dumps({"UserData": value}))) == [("error", "unread-user-data")]
