"""What is true: problems, their generators and readers, and their proven answers."""
