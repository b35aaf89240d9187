"""Folders on other machines: shared, on S3 or over SFTP."""
