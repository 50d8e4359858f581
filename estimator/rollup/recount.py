"""From findings to counts: review each period, recount it, audit the result, and record it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

from estimator.rollup import cells, impressions, increments
from estimator.rollup.counted import newest_period, views_by_period
from estimator.rollup.coverage import Surroundings
from estimator.rollup.ledger import by_period, extents, read_parts, record_parts, record_rejections
from estimator.rollup.picking import Picker, whole
from estimator.rollup.reading import Findings, Reading, Request
from estimator.rollup.repeats import find_heirs
from estimator.rollup.review import Action, Review
from estimator.rollup.slivers import is_sliver
from estimator.rollup.tallies import Tallier
from estimator.storage.state import State


class Recount:
    def __init__(
        self, tallier: Tallier, state: State, request: Request, findings: Findings
    ) -> None:
        self._tallier, self._state = tallier, state
        self._request, self._findings = request, findings
        self._picker = Picker(tallier, findings)
        self._reach = reach = impressions.reach(tallier.settings)
        database, floor = tallier.database, state.pruned_before
        found = by_period(findings.survey.parts.values())
        touched = found.keys() | by_period(findings.stale).keys()
        self._touched = touched = {p for p in touched if floor is None or p >= floor}
        # An impression's rows, and the clicks of its neighbours, may lie in other periods.
        nearby = impressions.widened(touched, 2 * reach or 1)
        self._stored = stored = by_period(read_parts(database, periods=sorted(nearby)))
        self._views = views_by_period(database, min(nearby, default=0), max(nearby, default=0))
        self.reviews = {
            period: Review(
                period,
                self._views.get(period, 0),
                stored[period],
                found[period],
                findings.files if period in touched else (),
                judge_again=request.judge_again,
            )
            for period in sorted(touched | (stored.keys() if reach else set()))
        }

    def carry_out(self) -> Reading:
        source, request = self._tallier.settings.source, self._request
        reviews = [self.reviews[period] for period in sorted(self._touched)]
        for review in reviews:
            if request.gives_up(review.period):
                review.give_up()
        find_heirs(reviews, source.overlap, by_id=bool(self._reach))
        around = self._surroundings(reviews)
        actions = {
            review.period: review.decide(around, asked=request.rereads(review.period))
            for review in reviews
        }
        if self._is_an_increment(actions):
            changed, failed = self._add_increment(), set[int]()
        else:
            changed, failed = self._apply(self._with_neighbours(actions))
        if failed:
            for period in failed:
                self.reviews[period].fail_audit()
            again = self._with_neighbours(actions | dict.fromkeys(failed, Action.KEEP))
            changed |= self._apply({p: again[p] for p in again if p in self._views})[0]
        if changed:
            cells.total_periods(self._tallier.database, self._tallier.settings.calendar, changed)
        self._record(reviews)
        reading = self._report(reviews, changed, around)
        reading.changed = changed
        reading.renewed = {
            review.period
            for review in reviews
            if actions[review.period] != Action.NOTHING and (review.fresh or not review.lost)
        }
        return reading

    def _surroundings(self, reviews: list[Review]) -> Surroundings:
        findings, source = self._findings, self._tallier.settings.source
        around = Surroundings(
            source.overlap, bool(self._reach), self._state.half_loaded is not None
        )
        others = [part for part in chain(*self._stored.values()) if part.file not in findings.files]
        around.holds = {part.key for part in [*findings.seen, *others] if not part.purged}
        around.periods = {period for _, period in around.holds}
        around.extents = extents(p for p in findings.seen if (p.period or 0) < self._request.future)
        reached: defaultdict[str, float] = defaultdict(lambda: float("-inf"))
        for review in reviews:
            for part in review.parts:
                for file in part.heirs | ({part.file} if part not in review.fresh else set()):
                    reached[file] = max(reached[file], part.last_event)
        around.moved_on = {file for file, (_, end) in around.extents.items() if end > reached[file]}
        return around

    def _is_an_increment(self, actions: Mapping[int, Action]) -> bool:
        return (
            bool(self._reach)
            and all(action in (Action.NOTHING, Action.EXTEND) for action in actions.values())
            and not any(self.reviews[p].left or self.reviews[p].ghosts for p in actions)
            and increments.is_worthwhile(self._tallier, self.reviews.values())
        )

    def _add_increment(self) -> set[int]:
        """Returns the periods that changed."""
        tallier = self._tallier
        added = increments.increment(tallier, self._findings, self.reviews)
        self._picker.waiting_clicks = added.waiting_clicks
        roles = {
            role: [pick for pick in picks if pick.period in self._views]
            for role, picks in (("now", added.now), ("known", added.known))
        }
        if new := [pick for pick in added.now if pick.period not in self._views]:
            cells.fill(tallier, new)
        changed = set[int]()
        if counted := {pick.period for picks in roles.values() for pick in picks}:
            with (
                cells.picked(tallier, roles),
                cells.compared(tallier, counted, replaced=()) as audit,
            ):
                changed = {row.period for row in audit if row.changes}
                self._write(changed)
        return changed | {pick.period for pick in new}

    def _with_neighbours(self, actions: Mapping[int, Action]) -> dict[int, Action]:
        due: dict[int, Action] = {
            period: action for period, action in actions.items() if action != Action.NOTHING
        }
        if not self._reach:
            return due
        # Rows that are lost may have been the clicks of earlier periods' views.
        half = (self._reach + 1) // 2
        lost = [
            period - half
            for period, review in self.reviews.items()
            if (review.lost if period in self._touched else review.ghosts)
        ]
        periods = impressions.near(self.reviews, due, self._reach)
        kept = impressions.near(periods, lost, half)
        return {
            period: Action.KEEP
            if period in kept and not self._request.gives_up(period)
            else Action.REPLACE
            for period in periods
        }

    def _apply(self, actions: Mapping[int, Action]) -> tuple[set[int], set[int]]:
        """Returns the periods that changed, and those that failed the audit. If any fails, only
        periods that had no counts are written."""
        if not actions:
            return set(), set()
        tallier, reviews = self._tallier, self.reviews
        taking = {action: {p for p in actions if actions[p] == action} for action in Action}
        counted = actions.keys() & self._views.keys()
        kept = taking[Action.KEEP] & counted
        for period in kept:
            reviews[period].keep()
        now, known = self._picks(actions, kept)
        new = [pick for pick in now if pick.period not in counted]
        if new:
            cells.fill(tallier, new)
        if not counted:
            return {pick.period for pick in new}, set()
        now = [pick for pick in now if pick.period in counted]
        raised = {p for p in kept if self._reach or set(reviews[p].fresh) & set(reviews[p].known())}
        with (
            cells.picked(tallier, {"now": now, "known": known}),
            cells.compared(
                tallier,
                counted,
                replaced=taking[Action.REPLACE],
                amended=taking[Action.AMEND],
                raised=raised,
            ) as audit,
        ):
            failed = {
                row.period
                for row in audit
                if (row.an_arm_falls or not is_sliver(row.old_views - row.new_views, row.old_views))
                and row.period in self._touched - kept
                and reviews[row.period].needs_audit
            }
            changed = {row.period for row in audit if row.changes and not failed}
            self._write(changed)
            if not (failed or self._reach):
                short = (kept | taking[Action.AMEND]) & {pick.period for pick in now}
                cells.note_remains(tallier, {p for p in counted if reviews[p].had_ghosts}, short)
        return changed | {pick.period for pick in new}, failed

    def _write(self, periods: set[int]) -> None:
        if periods:
            values = {"shape": self._tallier.shape, "periods": sorted(periods)}
            self._tallier.database.execute("rollup/write_changes", **values)

    def _picks(
        self, actions: Mapping[int, Action], kept: Collection[int]
    ) -> tuple[list[cells.Pick], list[cells.Pick]]:
        """What the source holds now, and in the `kept` periods what may be counted already."""
        picker, reviews = self._picker, self.reviews
        if not self._reach:
            now = {
                period: whole(review.added if action == Action.EXTEND else review.counted)
                for period, action in actions.items()
                for review in [reviews[period]]
            }
            return picker.rows(now), picker.rows({p: reviews[p].known() for p in kept})
        present = {period: whole(review.present) for period, review in reviews.items()}
        picks = picker.impressions(present, actions.keys(), known=False)
        kept = {pick.period for pick in picks if pick.period in kept}
        known = {p: reviews[p].known() for p in impressions.near(reviews, kept, self._reach)}
        if all(parts == present[period] for period, parts in known.items()):
            return picks, [pick for pick in picks if pick.period in kept]
        return picks, picker.impressions(known, kept, known=True)

    def _record(self, reviews: list[Review]) -> None:
        database = self._tallier.database
        survey, stale = self._findings.survey, self._findings.stale
        before = [part for review in reviews for part in self._stored[review.period]]
        after = [part for review in reviews for part in review.ledger()]
        before += [part for part in stale if part.period is None]
        after += [part for part in survey.parts.values() if part.period is None]
        record_parts(database, before, after)
        rejections = [r for r in survey.rejections if r.period is None or r.period in self._touched]
        record_rejections(database, {part.key for part in stale}, rejections)

    def _report(self, reviews: list[Review], changed: set[int], around: Surroundings) -> Reading:
        survey, applied_before = self._findings.survey, self._state.applied_before
        reading = Reading(sum(part.rows_read for part in survey.parts.values()))
        reading.rejections = survey.rejections
        reading.waiting_clicks = self._picker.waiting_clicks
        reading.kept = {review.period for review in reviews if review.lost}
        if applied_before is not None:
            reading.restated = {period for period in changed if period < applied_before}
        for review in reviews:
            reading.future += review.fresh if review.period >= self._request.future else []
            for part in review.present if not self._reach else ():
                for heir in review.heirs(part):
                    if part in review.unjudged or heir in review.unjudged:
                        reading.repeats[part.file] = heir.file
        reading.half_loaded = self._half_loaded(reviews, changed, around)
        return reading

    def _half_loaded(
        self, reviews: list[Review], changed: set[int], around: Surroundings
    ) -> int | None:
        """Retention takes a source's oldest rows. One that has lost its newest is being loaded,
        until it has them back, or goes on to new periods without refilling the old ones."""
        state, database = self._state, self._tallier.database
        if state.closed_before is None:
            return None
        held, newest = state.half_loaded, None
        cut = [
            review.period
            for review in reviews
            for part in review.lost
            if part in review.left and part.file in self._findings.present
            for first, last in [around.extents.get(part.file, (0, 0))]
            if not (first > part.first_event and last > part.last_event)
        ]
        if cut:
            newest = newest_period(database, state.closed_before)
        if newest is not None and max(cut) >= newest:
            return max(cut)
        if held is None:
            return None
        if held in self._touched and not any(
            part.file in self._findings.present for part in self.reviews[held].lost
        ):
            return None
        refilled = any(review.had_ghosts and review.regained for review in reviews)
        went_on = any(
            held < period < self._request.future for period in changed - self._views.keys()
        )
        return None if went_on and not refilled else held
