//! What a card keeps of the login in which it was made, once that has ended.
