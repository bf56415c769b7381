"""A result as a chart: words for the model, an image, and the spec for a page that draws it."""

from sqlward.charts import META_KEY
from sqlward.charts.choice import choose
from sqlward.charts.hints import Hint
from sqlward.charts.renderer import RENDERER
from sqlward.charts.spec import vega_lite
from sqlward.charts.summary import summarize
from sqlward.errors import Refusal
from sqlward.results.answer import Answer, Image
from sqlward.results.model import Note, Rows

_NO_FONT = Note(
    "missing_font",
    "The server has no font for some labels, so the image shows boxes. For Chinese: apt install fonts-noto-cjk",
)


async def draw(rows: Rows, hint: Hint) -> Answer:
    if not rows.rows or not rows.columns:
        summary = "No rows, so there is nothing to draw."
        meta = {META_KEY: {"summary": summary, "spec": None, "spec_only": hint.spec_only}}
        return Answer({"chart_type": None, "summary": summary}, summary, notes=rows.notes, meta=meta)
    chart = choose(rows, hint)
    summary = summarize(chart)
    spec = vega_lite(chart)
    notes = [Note(code, " ".join(said)) for code, said in (("truncated", chart.cuts), ("gaps", chart.gaps)) if said]
    data = {
        "chart_type": str(chart.type),
        "summary": summary,
        "x_axis": chart.x and chart.x.name,
        "y_axis": ", ".join(measure.name for measure in chart.measures),
        "series": chart.series and chart.series.name,
    }
    answer = Answer(data, summary, bool(chart.cuts), [*notes, *chart.notes, *rows.notes], dict(rows.metadata))
    in_words = " ".join([summary, *chart.captions])
    answer.meta = {META_KEY: {"summary": in_words, "spec": spec, "spec_only": hint.spec_only}}
    if not hint.spec_only:
        try:
            png = await RENDERER.png(spec)
        except Refusal as refusal:
            answer.notes.append(Note(refusal.code, f"There is no image. {refusal.message} {refusal.hint}"))
        else:
            answer.image = Image(png.content, "image/png")
            answer.notes += [_NO_FONT] if png.lacks_font else []
    return answer
