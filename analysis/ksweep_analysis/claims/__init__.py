"""What a file, a device, a link or a ratio must satisfy, and whether it does."""
