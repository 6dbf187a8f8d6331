"""The scenario file."""

from wxokit.project.scenarios import read_scenario as read_scenario
