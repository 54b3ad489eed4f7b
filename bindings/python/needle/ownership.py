"""Which catalog owns a managed lake's store."""

from __future__ import annotations

from ._calls import Location, Report, call_report, struct
from ._ffi import lib
from ._resource import live
from .store import Store


def take_over_lake(
    location: Location,
    data: Location | None = None,
    *,
    allow_missing: bool = False,
    store: Store | None = None,
) -> Report:
    """Makes a copied or restored catalog the owner of its store, or points a catalog at its moved store.

    Every other copy of the catalog can then only read. Returns `id`, `store`, `seq`, `parts`,
    `parts_missing`, `parts_unknown` and `commits_lost`.

    Args:
        location: A folder, or a postgres:// URI.
        data: The folder or URI to which the store has been moved or copied. Default: it has not.
        allow_missing: Go ahead though the store lacks some of the catalog's parts.
        store: Credentials and connections. Default: set up from the environment.
    """
    flags = lib.NEEDLE_TAKE_OVER_ALLOW_MISSING if allow_missing else 0
    options = struct("needle_take_over_options", store=live(store), flags=flags)
    return call_report(lib.needle_lake_take_over, location, data, options)
