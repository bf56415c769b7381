"""Finding an index's store, and bringing it up to date."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from sqlward.config.addresses import file_of, without_secrets
from sqlward.config.state import state_dir
from sqlward.errors import FORBIDDEN, INVALID_CONFIG, Refusal
from sqlward.packs.model import IndexSection
from sqlward.policy.callers import Caller
from sqlward.semantic.embedders import DEFAULT_MODEL, Embedder, open_embedder
from sqlward.semantic.errors import missing_extra, not_ready
from sqlward.semantic.stores import LocalStore, Recipe, VectorStore, digest
from sqlward.semantic.texts import Source, locate, read_texts, whole_text
from sqlward.tools.model import Call

if TYPE_CHECKING:
    from sqlward.semantic.pgvector import PgvectorStore

_BATCH = 64


class Ready(NamedTuple):
    store: VectorStore
    recipe: Recipe
    embedder: Embedder


class Update(NamedTuple):
    place: str
    model: str
    left_out: list[str]
    embedded: int
    unchanged: int
    removed: int


async def open_index(call: Call, name: str, source: Source) -> Ready:
    """For a search. An index that holds text which the caller may not read would rank by it, and so is refused."""
    settings = call.config.embeddings
    store, recipe = await _built(*_stores(call, name, source))
    if store is None or recipe is None:
        raise not_ready("has not been built") if settings.url or find_spec("fastembed") else missing_extra()
    if (recipe.model, recipe.is_remote) != (settings.model or recipe.model, bool(settings.url)):
        raise not_ready("was built with another model")
    readable = source.open_to(await call.database.last_access(call.caller))
    if recipe.key != source.key or not set(recipe.columns) <= set(readable):
        raise not_ready("was built under other rules, or of other columns")
    return Ready(store, recipe, open_embedder(call.deployment.kept, settings, recipe.model))


async def update_index(
    call: Call, name: str, index: IndexSection, model: str | None, advance: Callable[[int, int], None]
) -> Update:
    """Embed the rows whose text changed. Each batch is kept as it is done, so an interrupted run loses little."""
    settings, database = call.config.embeddings, call.database
    source = locate(index, await database.access(call.caller))
    columns = await _open_to_all(call, source)
    local, shared = _stores(call, name, source)
    former, built = await _built(local, shared)
    if model and settings.model not in (None, model):
        raise Refusal(INVALID_CONFIG, "The config names another model.", "Change `embeddings.model` instead.")
    model = model or settings.model or (built.model if built and not built.is_remote else DEFAULT_MODEL)
    recipe = Recipe(model, bool(settings.url), source.key, columns)
    embedder = open_embedder(call.deployment.kept, settings, model)
    store = await _chosen(call, local, shared, former)
    is_new = store is not former or recipe != built
    known = {} if is_new else await store.digests()

    changed: dict[str, list[str]] = defaultdict(list)  # the keys of each text, which is embedded once
    seen: set[str] = set()
    async for batch in read_texts(call, source.select(database.engine.dialect, columns), {}):
        for key, texts in batch.items():
            if key in seen:
                raise Refusal(
                    INVALID_CONFIG, f"{source.key} repeats in {index.table}.", "Give the index another `key`."
                )
            seen.add(key)
            if known.pop(key, None) != digest(text := whole_text(texts)):
                changed[text].append(key)
    if not seen and source.table.row_security:
        message = f"Row security shows this login no rows of {index.table}."
        raise Refusal(FORBIDDEN, message, "Run `sqlward embed` with a login that sees them all.")

    if is_new:
        await embedder.question("")  # a model that fails must not cost the index that is there
        await store.reset(recipe)
        if former is local and store is not local:
            local.path.unlink()
        elif shared and former is shared and store is not shared:
            await shared.drop()
    if known:
        await store.change([], remove=known)
    pending, count = iter(changed), sum(map(len, changed.values()))
    while some := list(islice(pending, _BATCH)):
        vectors = await embedder.documents([text or "-" for text in some])
        put = [(key, digest(text), vector) for text, vector in zip(some, vectors, strict=True) for key in changed[text]]
        await store.change(put)
        advance(len(put), count)
    left_out = [column for column in source.columns if column not in columns]
    return Update(store.place, model, left_out, count, len(seen) - count, len(known))


async def _open_to_all(call: Call, source: Source) -> list[str]:
    """The columns that are masked or hidden from no role."""
    columns = source.open_to(await call.database.last_access(call.caller))
    for role in call.database.config.roles:
        seen = (await call.database.last_access(Caller("", role))).visible.tables.get(source.table.key)
        if seen:
            columns = [name for name in columns if (column := seen.column(name)) and not column.mask]
    if not columns:
        message = f"The key or every text column of {source.table.name} is masked or hidden, so none can be embedded."
        raise Refusal(INVALID_CONFIG, message, "Index other columns.")
    return columns


def _stores(call: Call, name: str, source: Source) -> tuple[LocalStore, PgvectorStore | None]:
    settings, kept = call.database.primary.config, call.deployment.kept
    label, url = ".".join((*source.table.key, name)), settings.url.get_secret_value()
    # The login is left out, so that an owner can build what a reader searches.
    parts = urlsplit(without_secrets(url, str)[0])
    place = (
        str(file.resolve()) if (file := file_of(url)) else parts.netloc.rpartition("@")[2] + parts.path + parts.query
    )
    stem = re.sub(r"\W", "_", name)
    path = state_dir(call.config) / "search" / f"{stem}-{digest(f'{place} {label}').hex()[:16]}.db"
    local = kept.get((LocalStore, path), lambda: LocalStore(path))
    if not call.database.engine.dialect.may_hold_vectors:
        return local, None
    from sqlward.semantic.pgvector import PgvectorStore

    return local, kept.get((PgvectorStore, url, settings.password, label), lambda: PgvectorStore(settings, label))


async def _built(*stores: VectorStore | None) -> tuple[VectorStore | None, Recipe | None]:
    for store in filter(None, stores):
        with suppress(*([Refusal] if isinstance(store, LocalStore) else [])):  # a damaged file is built anew
            if recipe := await store.recipe():
                return store, recipe
    return None, None


async def _chosen(call: Call, local: LocalStore, shared: PgvectorStore | None, former: object) -> VectorStore:
    wanted = call.config.embeddings.store
    if wanted != "local" and shared and (former is shared or await shared.can_create()):
        return shared
    if wanted == "pgvector":
        message = f"{call.database.name} has no pgvector, or this login may not create a schema in it."
        raise Refusal(INVALID_CONFIG, message, "Run CREATE EXTENSION vector, or set `embeddings.store` to local.")
    return local
