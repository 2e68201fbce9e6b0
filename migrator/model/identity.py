"""Who runs this process."""

import getpass
import os
import pwd
from pathlib import Path


def has_account() -> bool:
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        return False
    return True


def login_name() -> str:
    """A container's uid may have no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def home_folder() -> Path:
    try:
        return Path.home()
    except RuntimeError:
        return Path("/")
