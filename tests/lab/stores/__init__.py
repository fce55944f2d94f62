"""Where model weights and their secrets are kept: S3, the Hugging Face Hub, SSM and Secrets Manager."""
