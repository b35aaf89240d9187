"""Answers for the operator. They take no lock and write nothing, so they work at any time."""
