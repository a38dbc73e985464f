"""The datasets: TED, the simulated corpus, a user's folder and cooltube."""
