"""What the radxai packages share. Import from the modules: each loads only the libraries that it needs."""

from radcore.errors import InputError

__all__ = ["InputError"]
