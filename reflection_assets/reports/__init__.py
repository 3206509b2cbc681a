"""What people read: scorecards, leaderboards, weekly reports, prompt evaluations and the site."""
