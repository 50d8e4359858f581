"""An even split that keeps the batches it is shown."""

from estimator.simulation.loop import EvenSplit


class Recorder(EvenSplit):
    def __init__(self, world):
        super().__init__(world)
        self.batches = []

    def observe(self, batch):
        self.batches.append(batch)
