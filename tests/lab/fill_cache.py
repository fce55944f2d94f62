"""Downloads what the tests will need, so that it can overlap with the build."""
from harness import aws_judges, cache, released

if __name__ == "__main__":
    cache.fill()
    cache.debian_layer(["awscli"])
    cache.debian_layer(["python3-grpcio"])
    aws_judges.python()
    released.packages("0.1.0")
