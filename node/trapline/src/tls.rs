//! Loading the files for TLS.

use std::path::{Path, PathBuf};

use trapline_dist::{Tls, Unusable};

use crate::builder::TlsFiles;
use crate::files;

/// Why TLS can't be set up. It prints as one line, which names the file and never quotes a key.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct TlsError(#[from] Problem);

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("TLS needs tls_ca_file, tls_cert_file and tls_key_file, and {0} is not set")]
    Unset(&'static str),
    #[error("{0} must be the path of a file, and not the PEM itself")]
    Pasted(&'static str),
    #[error("cannot read {0} {1:?}: {2}")]
    Read(&'static str, PathBuf, std::io::Error),
    #[error("{0} {1:?} {2}")]
    Unusable(&'static str, PathBuf, String),
}

/// A file that has been read, with the key that names it.
struct Pem<'a> {
    setting: &'static str,
    path: &'a Path,
    text: String,
}

impl TlsFiles {
    pub(crate) fn load(&self) -> Result<Option<Tls>, TlsError> {
        if *self == Self::default() {
            return Ok(None);
        }
        let (tls, files) = (self.read()?, self.clone());
        // Only plain files are read again for renewals, since a pipe can be read only once.
        if ![&self.ca, &self.cert, &self.key].into_iter().flatten().all(|path| path.is_file()) {
            return Ok(Some(tls));
        }
        Ok(Some(tls.renewed_by(move || files.read().map_err(|error| error.to_string()))))
    }

    fn read(&self) -> Result<Tls, TlsError> {
        let ca = Pem::read("tls_ca_file", self.ca.as_deref())?;
        let cert = Pem::read("tls_cert_file", self.cert.as_deref())?;
        let key = Pem::read("tls_key_file", self.key.as_deref())?;
        let (pem, why) = match Tls::from_pem(&ca.text, &cert.text, &key.text) {
            Ok(tls) => return Ok(tls),
            Err(Unusable::Ca(why)) => (ca, why),
            Err(Unusable::Certificate(why)) => (cert, why),
            Err(Unusable::Key(why)) => (key, why),
        };
        Err(Problem::Unusable(pem.setting, pem.path.into(), why).into())
    }
}

impl<'a> Pem<'a> {
    fn read(setting: &'static str, path: Option<&'a Path>) -> Result<Self, Problem> {
        let path = path.ok_or(Problem::Unset(setting))?;
        // The error for a missing file quotes the path, which here could be a private key.
        if path.to_string_lossy().contains("-----BEGIN") {
            return Err(Problem::Pasted(setting));
        }
        let text =
            files::read_text(path).map_err(|error| Problem::Read(setting, path.into(), error))?;
        Ok(Self { setting, path, text })
    }
}
