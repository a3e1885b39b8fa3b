"""What happens before Django sees a request: its connection, and the taking of its body."""
