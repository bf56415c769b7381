"""A chart, before it is drawn."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlward.charts.fields import Field, Value
from sqlward.charts.hints import ChartType
from sqlward.results.model import Note


class Point(NamedTuple):
    x: Value
    y: Value
    series: Value | None = None
    name: str = ""  # of the row behind a scatter point


@dataclass(slots=True)
class Chart:
    type: ChartType
    title: str
    x: Field | None  # None where the categories are the measures' own names
    measures: list[Field]
    series: Field | None  # None also where each measure is a series
    points: list[Point]
    cuts: list[str] = field(default_factory=list)  # rows and values that there was no room for
    gaps: list[str] = field(default_factory=list)  # those that have no place on a scale
    caveats: list[str] = field(default_factory=list)  # doubts about the rows themselves
    notes: list[Note] = field(default_factory=list)

    @property
    def captions(self) -> list[str]:
        """Written on the chart's face."""
        return [*self.caveats, *self.cuts, *self.gaps]

    @property
    def y_title(self) -> str:
        return ", ".join(measure.title for measure in self.measures)

    @property
    def categories(self) -> list[Value]:
        return list(dict.fromkeys(point.x for point in self.points))

    @property
    def series_values(self) -> list[Value]:
        return list(dict.fromkeys(point.series for point in self.points if point.series))

    @property
    def is_sequence(self) -> bool:
        """Whether x has an order of its own."""
        return self.x is not None and (self.x.role == "time" or self.x.is_period or self.x.is_measure)
