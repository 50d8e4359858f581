"""A whole publication as JSON, for an edge or a CDN that chooses by itself."""

from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from estimator.serving.publication import Publication


def policy_json(publication: Publication) -> bytes:
    def described(names: Iterable[str], table: str) -> dict[str, msgspec.Raw]:
        # Encoded slot by slot, so that a million pairs are never all Python objects at once.
        return {name: _slot(publication, name, table) for name in sorted(names)}

    return msgspec.json.encode(
        {
            "run_id": publication.run_id,
            "slots": described(publication.slots, "allocation"),
            "fallbacks": described(publication.fallbacks, "fallback_allocation"),
        }
    )


def _slot(publication: Publication, name: str, table: str) -> msgspec.Raw:
    rows = publication.rows[table].of(
        name, "position", "arm", "share", "rank", "max_share", "ends_at", "holdout_share", "holdout"
    )
    holdout = rows[-1][-1]
    described: dict[str, object] = {
        "arms": [
            {
                "arm": arm,
                "share": share,
                "rank": rank,
                "max_share": cap,
                "ends_at": None if end is None else _moment(end),
            }
            | ({"holdout_share": share if arm is None else even} if holdout else {})
            for position, arm, share, rank, cap, end, even, _ in rows
            if position == 1
        ]
    }
    if holdout:
        described["holdout"] = holdout
    if rows[-1][0] > 1:
        lineups = publication.read(name).lineups().items()
        described["slates"] = [{"arms": arms, "share": share} for arms, share in lineups]
    return msgspec.Raw(msgspec.json.encode(described))


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, 253_402_300_799), UTC)  # the last second of 9999
