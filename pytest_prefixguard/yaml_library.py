"""The YAML library that libcst brings, so that no second one is installed.

On Python 3.13 that is a fork of PyYAML under another name.
"""

import sys
from typing import TYPE_CHECKING

if not TYPE_CHECKING and sys.version_info[:2] == (3, 13):
    import yaml_ft as yaml
else:
    import yaml

__all__ = ["yaml"]
