//! The checks that the targets call. They live among the tests, so that `cargo test` runs them too.

#[path = "../tests/properties/parsers/mod.rs"]
pub mod parsers;

#[path = "../tests/support"]
pub mod support {
    pub mod agents {
        pub mod protocol;
    }
}
