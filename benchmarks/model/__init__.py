"""The learned model, part by part."""
