"""Settings from variables such as TRAFFIC_SITEMAP_SITEURL."""

import re
from collections.abc import Mapping
from pathlib import Path

from logpipe.settings.ini import Entry, Section

PREFIX = "TRAFFIC_SITEMAP_"
CONFIG_VARIABLE = f"{PREFIX}CONFIG"
# A password is no setting, and Kubernetes sets the others for a service named traffic-sitemap.
_NO_SETTING = re.compile(r"CONFIG|FTP_PASSWORD|SERVICE_(?:HOST|PORT.*)|PORT(?:_[0-9].*)?")


def read_environment(variables: Mapping[str, str]) -> Section:
    found = {}
    for variable, text in sorted(variables.items()):
        name = variable[len(PREFIX) :]
        if variable.upper().startswith(PREFIX) and not _NO_SETTING.fullmatch(name.upper()):
            found[name.lower()] = Entry(name, text.strip(), variable, Path())
    return found
