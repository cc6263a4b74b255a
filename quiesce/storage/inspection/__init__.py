"""What the dashboard reads to explain one instance."""
