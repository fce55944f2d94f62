"""Downloads what the tests will need, so that it can overlap with the build."""
from harness import aws_judges, cache, released, terraform
from stores import programs

if __name__ == "__main__":
    cache.fill()
    cache.debian_layer(["awscli"])
    cache.debian_layer(["python3-grpcio"])
    cache.promtool()
    cache.spdx_tools()
    aws_judges.python()
    if terraform.available():
        terraform.programs()
    if programs.available():
        programs.minio()
        programs.hub_client()
    released.packages("0.1.0")
