"""What a ticker says about where and when it trades."""
