"""From counts to beliefs about each arm's reward per view. Start at `interface.py`."""
