"""The stated limits. Input past one is refused; docs/operations.md lists them for users."""

MAX_ARMS_PER_SLOT = 10_000
MAX_PERIODS_PER_RUN = 200_000  # periods that hold events: 22 years of hours
MAX_ID_LENGTH = 500  # characters in a slot or an arm
MAX_FEATURES = 10  # of arms; the work of pooling grows with the square of their number
MAX_POSITIONS = 100
MAX_PLACINGS_PER_SLOT = 30_000  # live arms × positions; the work of slates grows with its square
MAX_REPEAT = 50  # later views count as this many repeats, which bounds the rows in `counts`
MAX_VIEWS_PER_IMPRESSION = 10_000  # of an id that an outcome names
MAX_CAMPAIGNS = 100_000  # with a budget or a goal
