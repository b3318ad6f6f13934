"""Which site a host belongs to: its registrable domain, unless a setting groups it otherwise."""

from fnmatch import fnmatchcase
from functools import cache, lru_cache
from typing import Any

from streamgen.pages.naming import host_name, name_id, same_site
from streamgen.settings import Settings

HOME_SITE = ""  # stands for the site of the home host, so that a log that names no host has one too
OTHER_SITES = "(other hosts)"  # those with too few sessions to be a site, or past the limit
UNNAMED_SITE = "default"  # what the home site is called until a line names its host
MAX_SITES = 200


def site_id(key: str) -> int:
    return name_id(key) if key else 0


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # slow to load, and most logs have one host

    return PublicSuffixList()


def _domain(host: str) -> str:
    return host if host.count(".") < 2 else _public_suffixes().privatesuffix(host) or host


@lru_cache(maxsize=20_000)
def _site_name(host: str, rules: tuple[str, ...]) -> str:
    for rule in rules:
        name, _, pattern = rule.lower().partition("=")
        if host == name or same_site(host, pattern) or fnmatchcase(host, pattern):
            return name
    return _domain(host)


def split_host(host: str) -> tuple[str, str]:
    """What stands before its registered name, and that name without its public suffix."""
    domain = _domain(host)
    return host.removesuffix(domain), domain.partition(".")[0]


def site_name(host: str, settings: Settings) -> str:
    return _site_name(host.removeprefix("www."), settings.site_of)


def site_key(host: str, settings: Settings) -> str:
    """The name of a host's site, or HOME_SITE."""
    if not host or not settings.home or same_site(host, settings.home):
        return HOME_SITE
    name = site_name(host, settings)
    return HOME_SITE if name == site_name(settings.home, settings) else name


def shown_site(key: str, settings: Settings) -> str:
    return key or (site_name(settings.home, settings) if settings.home else UNNAMED_SITE)


def host_of_file(path: str, settings: Settings) -> str:
    """That a setting gives to the lines of this file, or nothing."""
    for rule in settings.site_of_file:
        host, _, pattern = rule.partition("=")
        pattern = pattern.removeprefix("./")
        if fnmatchcase(path, pattern) or fnmatchcase(path, "*/" + pattern):
            return host_name(host)
    return ""
