"""Downloads what the tests will need, so that it can overlap with the build."""
from harness import aws_judges, cache

if __name__ == "__main__":
    cache.fill()
    cache.debian_layer(["awscli"])
    aws_judges.python()
