"""The weekly report, prompt evaluation and evidence."""
