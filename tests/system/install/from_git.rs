//! `cargo install --git` with the oldest Rust that Stib states, in a container with no network.
//! `tests/install-from-git.sh` fetches what this needs, and runs it.

use super::user_service::{CARGOS_PATH, check_the_service_takes_over};
use crate::support::mocks::model::tools;
use crate::support::shell::assert_has;
use crate::support::test_bed::{SOURCE_DIR, TestBed, host};

/// Stands in for crates.io.
const CARGO_SETTINGS: &str = "
source.crates-io.replace-with = 'fetched'
source.fetched.directory = '/mnt/host/crates'
";

fn install_from_git(suite: &str) {
    let bed = TestBed::bare(&format!("{suite}-with-gcc"));
    host().run(&format!(
        "cd '{}' && cp -al '{tools}/oldest-rust' '{tools}/crates' . && git clone -q --bare '{SOURCE_DIR}' stib.git
        chmod -R a+rX crates && chown -R 1000 stib.git && rm -r programs systemd",
        bed.mounted.display(),
        tools = tools().display()
    ));
    let alice = bed.person("alice").with_prelude(CARGOS_PATH);
    alice.write("~/.cargo/config.toml", CARGO_SETTINGS);
    // conda-forge's Rust would link with a compiler of its own, where rustup's takes the system's.
    let with_rust =
        alice.with_prelude("export PATH=$PATH:/mnt/host/oldest-rust/bin RUSTFLAGS=-Clinker=cc");
    let oldest = concat!("rustc ", env!("CARGO_PKG_RUST_VERSION"), ".");
    assert_has(&with_rust.run("rustc --version"), oldest);
    with_rust.run("cargo install --locked --git file:///mnt/host/stib.git && rm -rf ~/.cargo/git");
    alice.run("stib demo");
    check_the_service_takes_over(&bed, &alice);
}

#[test]
#[ignore = "needs the test bed and a release build; run tests/install-from-git.sh"]
fn cargo_installs_it_on_debian_12() {
    install_from_git("bookworm");
}

#[test]
#[ignore = "needs the test bed and a release build; run tests/install-from-git.sh"]
fn cargo_installs_it_on_debian_13() {
    install_from_git("trixie");
}
