"""Short names for a step's inputs, which tell whether the step is due."""

import msgspec
import xxhash


def digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(values, order="deterministic"))
