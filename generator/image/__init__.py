"""Layers, images and root file systems, made without an engine."""
