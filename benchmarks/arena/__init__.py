"""Regret in simulated campaigns: this product beside its peers."""
