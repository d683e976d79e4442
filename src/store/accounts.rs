//! Which account each uid stood for when its state was stored.
