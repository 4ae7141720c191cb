"""The studies that compose the radxai packages."""
