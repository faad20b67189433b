"""The `fire` command. Each command imports its heavy libraries when it runs, which keeps start-up fast."""
