"""Answers to the operator's questions, and the installer."""
