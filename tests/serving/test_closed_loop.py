import random
from collections import Counter

from estimator.pipeline import RUN, perform
from estimator.serving import Allocations
from tests.project import hour

CTR = {"a": 0.02, "b": 0.04, "best": 0.08, "d": 0.03, "e": 0.05}


def test_serving_logging_and_running_converge_on_the_best_arm(project):
    random.seed(0)
    project.configure(source={"views": None}, arms={"path": "arms.csv"})
    project.write("arms.csv", [("home", arm) for arm in CTR], ("slot", "arm"))
    project.run(until=hour(0))
    client = Allocations.load(project.config, refresh_seconds=None)
    served = []
    for number in range(6):
        arms = [client.choose("home", key=f"{number}-{user}").arm for user in range(2500)]
        events = [(hour(number), "home", arm, int(random.random() < CTR[arm])) for arm in arms]
        project.write(f"events/{number}.csv", events, ("ts", "slot", "arm", "clicks"))
        for step in RUN:  # one at a time, as the DAG's tasks do
            perform(project.settings, [step], until=hour(number + 1))
        assert client.refresh()
        served.append(Counter(arms))
    assert max(served[0].values()) < 580
    assert served[-1]["best"] > 0.9 * 2500
