//! Changing the arguments of a card that exists.
