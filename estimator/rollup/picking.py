"""Getting the tallies of chosen rows, with as little further reading as will do."""

from collections.abc import Collection, Mapping

from estimator.rollup import impressions
from estimator.rollup.cells import Pick
from estimator.rollup.coverage import Stretch
from estimator.rollup.ledger import Part
from estimator.rollup.reading import Findings
from estimator.rollup.tallies import Survey, Tallier

# By period, the parts to count, each with the stretches of time that count.
Choice = Mapping[int, Mapping[Part, list[Stretch]]]


def whole(parts: Collection[Part]) -> dict[Part, list[Stretch]]:
    return {part: [(part.first_event, part.last_event)] for part in parts}


class Picker:
    def __init__(self, tallier: Tallier, findings: Findings) -> None:
        self._tallier, self._findings = tallier, findings
        self._tallies = {key: findings.survey.tallies[key] for key in findings.survey.parts}
        self.waiting_clicks = 0

    def rows(self, choice: Choice) -> list[Pick]:
        """Each row counts, unless a chosen file repeats it."""
        plain = {period: parts for period, parts in choice.items() if _is_plain(parts)}
        keys = {(part.file, period) for period, parts in plain.items() for part in parts}
        if unread := keys - self._tallies.keys():
            with self._findings.events(unread) as (events, files):
                tallied = self._tallier.tally(events, files, {period for _, period in unread})
            self._tallies |= {key: tallied.tallies[key] for key in unread}
        picks = [Pick(*at, period) for file, period in keys for at in self._tallies[file, period]]
        rest = {period: parts for period, parts in choice.items() if period not in plain}
        return picks + picks_of(self._tally(rest, rest.keys(), narrowed=True), rest)

    def impressions(self, choice: Choice, periods: Collection[int], *, known: bool) -> list[Pick]:
        """The impressions of some periods, made from the rows around them."""
        reach = impressions.reach(self._tallier.settings)
        near = {period: choice[period] for period in impressions.near(choice, periods, reach)}
        tallied = self._tally(near, periods, narrowed=known)
        if not known:
            self.waiting_clicks = max(self.waiting_clicks, impressions.waiting_clicks(tallied))
        return picks_of(tallied, periods)

    def _tally(self, choice: Choice, periods: Collection[int], *, narrowed: bool) -> Survey:
        tallier = self._tallier
        if not (keys := [part.key for parts in choice.values() for part in parts]):
            return Survey()
        with self._findings.events(keys) as (events, files):
            if narrowed:
                numbers = {file: number for number, file in enumerate(files)}
                stretches, heirs = [], []
                for period, parts in choice.items():
                    first, last = tallier.settings.calendar.ticks(period, period)
                    present = set() if tallier.settings.source.impression else _files(parts)
                    for tick in range(first, last + 1):
                        for part, wanted in parts.items():
                            number = numbers[part.file]
                            stretches += [(number, tick, *stretch) for stretch in wanted]
                            heirs += [
                                (number, numbers[file], tick, file not in part.copiers)
                                for file in part.heirs & present
                            ]
                events = tallier.render(
                    "rollup/chosen", events=events, stretches=stretches, heirs=heirs
                )
            return tallier.tally(events, files, periods)


def _files(parts: Collection[Part]) -> set[str]:
    return {part.file for part in parts}


def _is_plain(parts: Mapping[Part, list[Stretch]]) -> bool:
    files = _files(parts)
    return parts == whole(parts) and not any(part.heirs & files for part in parts)


def picks_of(tallied: Survey, periods: Collection[int]) -> list[Pick]:
    return [
        Pick(*where, period)
        for (_, period), tallies in tallied.tallies.items()
        if period is not None and period in periods
        for where in tallies
    ]
