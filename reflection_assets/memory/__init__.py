"""What the next prompt and `check` are told: past analyses, findings and lessons."""
