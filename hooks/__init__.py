"""What the hosts call at SessionStart, Stop and SessionEnd."""
