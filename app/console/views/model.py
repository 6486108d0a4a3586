"""The Model view."""

from classmark.console.access import Calls

CALLS: Calls = {}
