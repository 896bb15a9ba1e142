"""Finds the store that a URL names, with the settings that hold at this moment."""

from __future__ import annotations

import copy
import json
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from feedline.storage.store import Options, Store

_S3_PROTOCOLS = ("s3", "s3a")
# Made explicit, so that they travel with a pickled store to hosts whose environment lacks them.
_S3_KEYS = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
}
_connected: dict[str, list[tuple[tuple[Any, Options], Store]]] = {}


def _after_fork() -> None:
    for known in _connected.values():
        for _, store in known:
            store.reconnect()


os.register_at_fork(after_in_child=_after_fork)


def environment() -> dict[str, str]:
    """Variables that give a new process the settings that this one made in `fsspec.config`."""
    variables = {}
    for protocol, options in getattr(sys.modules.get("fsspec.config"), "conf", {}).items():
        # Objects, such as a session, cannot be passed on.
        with suppress(TypeError):
            if options and protocol.isalnum():
                variables[f"FSSPEC_{protocol.upper()}"] = json.dumps(options)
    return variables


def origin_of(url: str) -> str:
    protocol, _, rest = url.partition("://")
    return f"{protocol}://{rest.partition('/')[0]}"


def store_of(url: str) -> Store:
    protocol, origin = url.partition("://")[0], origin_of(url)
    driver = _driver(protocol, url)
    from fsspec.config import apply_config

    options = apply_config(driver, driver._get_kwargs_from_urls(origin))
    return connect(origin, driver, _with_aws(options) if protocol in _S3_PROTOCOLS else options)


def connect(origin: str, driver: Any, options: Options) -> Store:
    """Equal settings share a store, and so its connections."""
    known = _connected.setdefault(origin, [])
    for settings, store in known:
        if settings == (driver, options):
            return store
    options = {name: copy.copy(v) if isinstance(v, dict) else v for name, v in options.items()}
    store = _kind_of_store(origin, driver)(origin, driver, options, connect)
    known.append(((driver, options), store))
    return store


def _kind_of_store(origin: str, driver: Any) -> type[Store]:
    from feedline.storage.store import Store

    # The name of an access point reaches past the first slash, which only s3fs knows how to split.
    if not hasattr(driver, "_call_s3") or "://arn:" in origin:
        return Store
    from feedline.storage.s3 import S3Store

    return S3Store


def _driver(protocol: str, url: str) -> Any:
    try:
        import fsspec
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"reading {url} needs fsspec; install it with: pip install 'feedline[remote]'",
            name="fsspec",
        ) from None
    try:
        return fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        name = getattr(error.__cause__, "name", None)
        raise ModuleNotFoundError(f"reading {url} needs {name}: {error}", name=name) from None
    except ValueError:
        raise ValueError(f"{url}: fsspec has no driver for {protocol}://") from None


def _with_aws(options: Options) -> Options:
    """Adds what the AWS environment variables say, where fsspec's configuration is silent."""
    client = dict(options.get("client_kwargs") or {})
    given, env = {*options, *client}, os.environ
    added: Options = {}
    if not given & {"key", "username", "aws_access_key_id", "profile", "session"}:
        added = {name: env[variable] for name, variable in _S3_KEYS.items() if env.get(variable)}
    endpoint = env.get("AWS_ENDPOINT_URL_S3") or env.get("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_url" not in given:
        added["endpoint_url"] = endpoint
    if region := env.get("AWS_DEFAULT_REGION"):
        added["client_kwargs"] = {"region_name": region, **client}
    return {**options, **added}
