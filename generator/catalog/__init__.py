"""Entries, compatibility tables and locks."""
