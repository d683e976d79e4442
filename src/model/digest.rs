//! SHA-256 digests.

use sha2::{Digest, Sha256};

/// The SHA-256 of lines that come one at a time.
#[derive(Default)]
pub struct LineDigest(Sha256);

impl LineDigest {
    pub fn add(&mut self, line: &str) {
        self.0.update(line);
        self.0.update("\n");
    }

    /// The digest, in hexadecimal.
    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

pub fn digest(lines: &[impl AsRef<str>]) -> String {
    let mut digest = LineDigest::default();
    lines.iter().for_each(|line| digest.add(line.as_ref()));
    digest.finish()
}

/// The first 64 bits of the SHA-256 of `bytes`. Checkpoints hold these, so they must never change.
pub fn short_digest(bytes: &[u8]) -> u64 {
    let digest = Sha256::digest(bytes);
    digest
        .iter()
        .take(8)
        .fold(0, |sum, byte| sum << 8 | u64::from(*byte))
}
