"""Sends the weekly report, findings and failures to a team's chat or mail, each once to each address."""
