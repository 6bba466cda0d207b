"""Checks the collector against a real GPU. It needs only Python, torch and the built programs."""
