"""One search: the rows that the caller may see, ranked, and then read by the tool's own statement."""

import asyncio
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from sqlward.catalog.model import Kind
from sqlward.engines.failures import out_of_time
from sqlward.errors import FORBIDDEN, MISSING_EXTRA, Refusal
from sqlward.packs.model import KEYS, IndexSection, SearchSection
from sqlward.packs.statements import Spelling
from sqlward.results.model import Note, ResultColumn, Rows
from sqlward.semantic.errors import EMBEDDING_FAILED, INDEX_NOT_READY, missing_extra
from sqlward.semantic.keywords import Keywords
from sqlward.semantic.texts import key_values, keys_of, locate, read_texts, texts_of, whole_text
from sqlward.stages import Statement
from sqlward.tools.model import Call

if TYPE_CHECKING:
    from sqlward.semantic.embedders import Vectors
    from sqlward.semantic.indexes import Ready

_USUAL_LIMIT = 20
_SHORTLIST = 500


class Search:
    def __init__(
        self,
        call: Call,
        section: SearchSection,
        index: IndexSection,
        sql: Mapping[str, Spelling],
        values: Mapping[str, Any],
    ) -> None:
        """`sql` has the statements: `rows`, and any `among` and `like`."""
        self._call = call
        self._section = section
        self._index = index
        self._sql = sql
        self._values = values
        self._dialect = call.database.engine.dialect
        self._limit = min(values.get("limit") or _USUAL_LIMIT, call.database.config.limits.max_rows)
        self._notes: list[Note] = []
        self._metadata: dict[str, Any] = {}
        self._left_out: set[str] = set()

    async def run(self) -> Rows:
        self._call.trace.aim(self._call.trace.target)  # with no fallback: a stand-in's rows would not be the index's
        access = await self._call.database.last_access(self._call.caller)
        self._source = locate(self._index, access)
        self._columns = self._source.open_to(access)
        if not self._columns:
            raise Refusal(FORBIDDEN, "Your role cannot read the text that this tool searches.", "Use another tool.")
        scores = await (self._by_meaning_and_words() if self._section.keyword_weight else self._by_meaning())
        best = sorted(scores, key=lambda key: (-scores[key]["score"], key))[: self._limit]
        return await self._rows({key: scores[key] for key in best})

    async def _by_meaning(self) -> dict[str, dict[str, float]]:
        ready, vector = await self._aim()
        matches = {} if vector is None else await self._nearest(ready, vector, self._limit)
        return {key: {"score": score, "semantic": score} for key, score in matches.items()}

    async def _by_meaning_and_words(self) -> dict[str, dict[str, float]]:
        by_words, by_meaning = await self._keyword_scores(), {}
        try:
            ready, vector = await self._aim()
            assert vector is not None
            by_meaning = await self._nearest(ready, vector, self._limit)
            if by_words:
                by_meaning |= (await ready.store.nearest(vector, by_words, len(by_words)))[0]
        except Refusal as refusal:
            if refusal.code not in (MISSING_EXTRA, INDEX_NOT_READY, EMBEDDING_FAILED):
                raise
            self._notes.append(Note(refusal.code, f"Only words were matched. {refusal.message} {refusal.hint}"))
        weights = (self._number(self._section.keyword_weight), self._number(self._section.semantic_weight))
        keyword_weight, semantic_weight = (1 if weight is None else weight for weight in weights)
        scores = {}
        for key in by_words.keys() | by_meaning.keys():
            keyword, semantic = keyword_weight * by_words.get(key, 0), semantic_weight * max(by_meaning.get(key, 0), 0)
            if keyword + semantic > 0:
                scores[key] = {"score": keyword + semantic, "keyword": keyword, "semantic": semantic}
        return scores

    async def _aim(self) -> tuple[Ready, Vectors | None]:
        """The index, and the vector to look near."""
        try:
            from sqlward.semantic.embedders import unit
            from sqlward.semantic.indexes import open_index
        except ImportError:
            raise missing_extra() from None
        ready = await open_index(self._call, self._section.index, self._source)
        self._metadata["model"] = ready.recipe.model
        if self._section.query:
            return ready, await ready.embedder.question(self._values[self._section.query] or "")
        like = self._sql["like"].given(self._values)
        examples = await self._keys(like.sql, like.values)
        # The statement may find keys through another table, so they too must be rows that the caller sees.
        self._left_out = await self._visible(list(examples)[:_SHORTLIST], narrowed=False) if examples else set()
        vectors = list((await ready.store.vectors(self._left_out)).values())
        self._note_missing(len(self._left_out) - len(vectors))
        self._left_out |= examples
        return ready, unit(sum(vectors[1:], vectors[0])) if vectors else None

    async def _nearest(self, ready: Ready, vector: Vectors, count: int) -> dict[str, float]:
        configured = self._call.config.embeddings.threshold
        threshold = next(
            t for t in (self._number(self._section.threshold), configured, ready.embedder.threshold) if t is not None
        )
        self._metadata["similarity_threshold"] = threshold
        # Listing every row that the caller sees is the slow part of a large table. If enough of the nearest of all
        # rows are theirs, those are their nearest too.
        matches, indexed = await ready.store.nearest(vector, None, _SHORTLIST)
        if indexed > 4 * _SHORTLIST:
            visible = await self._visible([key for key, _ in matches]) - self._left_out
            matches = [match for match in matches if match[0] in visible]
        if indexed <= 4 * _SHORTLIST or len(matches) < count:
            visible = await self._visible(None) - self._left_out
            matches, found = await ready.store.nearest(vector, visible, count)
            self._note_missing(len(visible) - found)
        if matches and matches[0][1] < threshold and not self._section.keyword_weight:
            message = f"The best similarity, {matches[0][1]:.2f}, is under the threshold of {threshold:g}."
            self._notes.append(Note("below_threshold", message))
        return {key: score for key, score in matches[:count] if score >= threshold}

    async def _keyword_scores(self) -> dict[str, float]:
        keywords = Keywords(self._values[self._section.query or ""] or "")
        if not keywords.patterns:
            return {}
        tests, values = self._among()
        sql = self._source.select(self._dialect, self._columns, [*tests, keywords.test(self._columns, self._dialect)])
        rows = await self._read(sql, values | keywords.patterns)
        found = await asyncio.to_thread(lambda: {key: keywords.found_in(texts) for key, texts in rows.items()})
        return keywords.scores(found)

    async def _visible(self, keys: Collection[str] | None, narrowed: bool = True) -> set[str]:
        tests, values = self._among() if narrowed else ([], {})
        if keys is not None:
            tests, values = [*tests, self._is_one_of()], values | {KEYS: key_values(keys)}
        return await self._keys(self._source.select(self._dialect, (), tests), values)

    async def _rows(self, scores: Mapping[str, Mapping[str, float]]) -> Rows:
        call, outputs = self._call, self._section.columns
        keys = key_values(scores) or [None]
        statement: Statement = self._sql["rows"].given({**self._values, KEYS: keys})
        rows = await call.database.query(call.caller, statement, call.trace, limit=max(len(keys), 100))
        found = dict(zip(keys_of(rows), rows.rows, strict=True))
        texts: dict[str, list[str]] = {}
        if "text" in outputs and found:
            texts = await self._read(
                self._source.select(self._dialect, self._columns, [self._is_one_of()]), {KEYS: keys}
            )
        rows.rows = [
            (
                *found[key],
                *(
                    whole_text(texts.get(key, ())) if kind == "text" else round(parts.get(kind, 0), 4)
                    for kind in outputs
                ),
            )
            for key, parts in scores.items()
            if key in found
        ]
        added = (
            ResultColumn(name, *(("text", Kind.TEXT) if kind == "text" else ("real", Kind.FLOAT)))
            for kind, name in outputs.items()
        )
        rows.columns = [*rows.columns, *added]
        rows.notes += self._notes
        rows.metadata |= self._metadata
        return rows

    def _among(self) -> tuple[list[str], dict[str, Any]]:
        if "among" not in self._sql:
            return [], {}
        among = self._sql["among"].given(self._values)
        return [f"{self._dialect.quoted(self._source.key)} IN (\n{among.sql}\n)"], dict(among.values)

    def _is_one_of(self) -> str:
        return f"{self._dialect.quoted(self._source.key)} IN (:{KEYS})"

    async def _keys(self, sql: str, values: Mapping[str, Any]) -> set[str]:
        return set(await self._read(sql, values))

    async def _read(self, sql: str, values: Mapping[str, Any]) -> dict[str, list[str]]:
        limits = self._call.database.config.limits
        few = await self._call.query(sql, values, limit=limits.max_rows)  # far cheaper to start than a stream
        if not few.truncated:
            return texts_of(few)
        rows: dict[str, list[str]] = {}
        try:
            async with asyncio.timeout(limits.timeout_seconds):
                async for batch in read_texts(self._call, sql, values):
                    rows |= batch
        except TimeoutError:
            raise out_of_time() from None
        return rows

    def _number(self, setting: str | float | None) -> float | None:
        return self._values[setting] if isinstance(setting, str) else setting

    def _note_missing(self, count: int) -> None:
        if count:
            message = (
                f"{count:,} of the rows are newer than the index and were not compared; `sqlward embed` adds them."
            )
            self._notes.append(Note("index_behind", message))
