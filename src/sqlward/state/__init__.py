"""What must outlive a call, a process or a replica: sessions, confirmations and counters."""
