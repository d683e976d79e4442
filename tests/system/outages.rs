//! Outages of the model's provider, and work that a turn leaves running.
