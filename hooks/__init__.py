"""What the hosts call at Stop and SessionEnd."""
