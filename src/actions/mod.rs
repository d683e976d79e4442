//! Watching GitHub Actions through `gh`.
