"""The `estimator` process. What is set here would be rude to set in someone else's."""

import gc
import sys


class _WithoutPandas:
    """pyarrow imports pandas wherever it is installed, which costs more than a small run."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the estimator command does not use pandas", name=name)


def main() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    from estimator.cli import main as command

    try:
        command(prog_name="estimator")
    finally:
        gc.freeze()  # spares a last collection on the way out


if __name__ == "__main__":
    main()
