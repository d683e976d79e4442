//! The overviews: `stib top` and `stib inbox`.

mod inbox;
mod night;
mod picture;
mod screen;
mod svg;

use crate::support::standalone::Standalone;

/// A daemon, and the repository `~/app` with one committed file, `a`.
fn with_repository() -> Standalone {
    let stib = Standalone::new();
    stib.write(
        "~/.gitconfig",
        "[user]\nname = test\nemail = test@example.org\n",
    );
    stib.run("git init -q && echo one >a && git add a && git commit -qm First");
    stib
}
