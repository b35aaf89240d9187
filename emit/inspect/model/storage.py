"""Keeps the site model in the catalog."""

from contextlib import suppress

import msgspec

from emit.core.workspace import Relation
from emit.inspect.model.site import SiteModel
from emit.job import SiteRun
from emit.store.catalog import Catalog

_KEY = "model"


def read_model(job: SiteRun, inspected: Relation) -> SiteModel:
    """Without a stored model, start one that knows which records were made before it."""
    if text := job.catalog.json(_KEY):
        stored = msgspec.json.decode(text)
        stored["template"] = dict.fromkeys(stored.get("template", ()))
        with suppress(msgspec.ValidationError):
            return msgspec.convert(stored, SiteModel, str_keys=True)
    epoch = job.work.value(f"SELECT coalesce(max(epoch) + 1, 0) FROM {inspected}")
    return SiteModel(epoch=epoch, first_epoch=epoch, has_changed=True)


def save_model(catalog: Catalog, model: SiteModel) -> None:
    if model.has_changed:
        model.has_changed = False
        catalog.put_json(_KEY, msgspec.to_builtins(model) | {"template": list(model.template)})
