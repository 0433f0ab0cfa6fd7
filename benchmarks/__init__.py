"""Measurements that are too slow for the tests, or that download a model."""
