"""Where the `estimator` command and `python -m estimator` start."""

import atexit
import gc


def start() -> None:
    # A short run would spend a tenth of its time searching its imports for garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    from estimator.cli import main

    main(prog_name="estimator")


if __name__ == "__main__":
    start()
