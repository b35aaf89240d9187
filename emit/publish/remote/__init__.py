"""Folders on other machines: mounted, on S3, or over SFTP or FTP."""
