"""What a user can choose, and what the supervisor passes on to the job."""
