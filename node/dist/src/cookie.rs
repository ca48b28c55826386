//! The secret that the nodes of a cluster share.

use std::fmt;
use std::sync::Arc;

use sha2::{Digest, Sha256};

/// The secret that a node or an admin client must know to be let in.
///
/// It is only ever used as a key, so it never crosses the wire, and `Debug` doesn't show it.
#[derive(Clone)]
pub struct Cookie(Arc<str>);

impl Cookie {
    /// Takes `secret` exactly as it is. Anyone who sees a handshake can test guesses against it, so
    /// it should be long and random.
    pub fn new(secret: impl AsRef<str>) -> Self {
        Self(secret.as_ref().into())
    }

    /// Makes a cookie of 256 random bits, written in hexadecimal.
    pub fn generate() -> Self {
        Self::new(random().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    /// The secret itself, for saving it to a file.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// A name for the cluster. It is too short to confirm a guess at a good cookie, and never changes.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> String {
        let hash = Sha256::new_with_prefix("trapline cluster ").chain_update(&*self.0).finalize();
        hash[..4].iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl fmt::Debug for Cookie {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cookie(<redacted>)")
    }
}

/// 256 bits that nobody can guess.
pub(crate) fn random() -> [u8; 32] {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system has a source of random bytes");
    bytes
}
