//! Where the cookie comes from.

use std::env::{self, VarError};
use std::io;
use std::path::{Path, PathBuf};

use tracing::{info, warn};

use crate::{Cookie, files};

const VARIABLE: &str = "TRAPLINE_COOKIE";

/// Why there is no cookie. It prints as one line, which never holds the secret.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CookieError(#[from] Problem);

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{VARIABLE} {0}; set it to the cluster's cookie, or unset it")]
    Variable(&'static str),
    #[error("there is no home directory to keep a cookie in; set {VARIABLE} or name a cookie file")]
    NoHome,
    #[error("there is no cookie file {0:?}; set {VARIABLE}, or give --cookie-file or --config")]
    Missing(PathBuf),
    #[error("the cookie file {0:?} is empty; put the cluster's cookie in it, or remove it")]
    Empty(PathBuf),
    #[error("the cookie in {0:?} has {1:?}, and must be printable text; save it as UTF-8")]
    Unprintable(PathBuf, char),
    #[error("cannot read the cookie file {0:?}: {1}")]
    Read(PathBuf, io::Error),
    #[error("cannot make the cookie file {0:?}: {1}")]
    Make(PathBuf, io::Error),
}

#[derive(Debug, Clone, Default)]
pub(crate) enum Source {
    /// The variable, or else the file in the home directory.
    #[default]
    Default,
    Given(Cookie),
    File(PathBuf),
}

impl Source {
    /// Reads the cookie for a command. It makes none, since no node would know a new one.
    pub(crate) fn read(&self) -> Result<Cookie, CookieError> {
        Ok(self.find(|path| read_file(path, trimmed))?)
    }

    /// Reads the cookie for a node, and makes its file if that is missing.
    pub(crate) fn read_or_make(&self) -> Result<Cookie, CookieError> {
        Ok(self.find(|path| self.read_or_make_file(path, trimmed))?)
    }

    /// The cookie for Erlang nodes: the one in `file`, or else this one if it was chosen, or else
    /// the one that `erl` would take. That is made if it is missing, as `erl` would.
    pub(crate) fn read_for_erlang(&self, file: Option<&Path>) -> Result<Cookie, CookieError> {
        let is_chosen = !matches!(self, Self::Default) || is_in_environment();
        if file.is_none() && is_chosen { self.read_or_make() } else { of_erl(file) }
    }

    fn read_or_make_file(&self, path: &Path, parse: Parse) -> Result<Cookie, Problem> {
        match read_file(path, parse) {
            Err(Problem::Missing(_)) => {
                self.make_file(path).map_err(|error| Problem::Make(path.into(), error))?;
                read_file(path, parse)
            }
            found => found,
        }
    }

    /// Of nodes that start together only one makes the file, so they all read the same cookie.
    fn make_file(&self, file: &Path) -> io::Result<()> {
        files::make_private_folder(file.parent().unwrap_or(file))?;
        let line = format!("{}\n", Cookie::generate().expose());
        match (files::write_new(file, &line, files::SECRET), self) {
            // A path that was given may be mistyped, and the node would quietly shut its peers out.
            (Ok(()), Self::File(_)) => warn!(?file, "made a new cookie, which no other node has"),
            (Ok(()), _) => info!(?file, "made a new cookie"),
            (Err(error), _) if error.kind() == io::ErrorKind::AlreadyExists => {}
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    /// Where the cookie is read from, in words for an error.
    pub(crate) fn origin(&self) -> String {
        match self {
            Self::Given(_) => "the program's own defaults".to_owned(),
            Self::File(path) => format!("the file {path:?}"),
            Self::Default if is_in_environment() => format!("the variable {VARIABLE}"),
            Self::Default => format!("the file {:?}", default_file().unwrap_or_default()),
        }
    }

    fn find(&self, read: impl Fn(&Path) -> Result<Cookie, Problem>) -> Result<Cookie, Problem> {
        match self {
            Self::Given(cookie) => Ok(cookie.clone()),
            Self::File(path) => read(path),
            Self::Default => match env::var(VARIABLE) {
                Ok(secret) => trimmed(&secret).ok_or(Problem::Variable("is empty")),
                Err(VarError::NotUnicode(_)) => Err(Problem::Variable("is not UTF-8")),
                Err(VarError::NotPresent) => read(&default_file().ok_or(Problem::NoHome)?),
            },
        }
    }
}

/// The cookie in `file` as `erl` reads it, or else in the file that `erl` takes.
pub(crate) fn of_erl(file: Option<&Path>) -> Result<Cookie, CookieError> {
    Ok(match file {
        Some(file) => Source::File(file.into()).read_or_make_file(file, as_erl_reads)?,
        None => Source::Default
            .read_or_make_file(&erlang_file().ok_or(Problem::NoHome)?, as_erl_reads)?,
    })
}

/// Whether the variable is set, in which case it overrides a config's cookie file.
pub(crate) fn is_in_environment() -> bool {
    env::var_os(VARIABLE).is_some()
}

fn default_file() -> Option<PathBuf> {
    Some(files::home()?.join("cookie"))
}

/// `erl` looks in the home directory and then in its config folder, and makes the first.
fn erlang_file() -> Option<PathBuf> {
    let home = env::home_dir()?;
    let config = env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let [first, second] = [home, config.join("erlang")].map(|folder| folder.join(".erlang.cookie"));
    Some(if !first.exists() && second.exists() { second } else { first })
}

/// Finds the cookie in a file's text.
type Parse = fn(&str) -> Option<Cookie>;

fn read_file(path: &Path, parse: Parse) -> Result<Cookie, Problem> {
    match files::read_text(path) {
        Ok(text) => {
            let cookie = parse(&text).ok_or_else(|| Problem::Empty(path.into()))?;
            let unprintable =
                cookie.expose().chars().find(|c| c.is_control() && !c.is_whitespace());
            unprintable.map_or(Ok(cookie), |c| Err(Problem::Unprintable(path.into(), c)))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Problem::Missing(path.into())),
        Err(error) => Err(Problem::Read(path.into(), error)),
    }
}

fn trimmed(secret: &str) -> Option<Cookie> {
    Some(secret.trim()).filter(|secret| !secret.is_empty()).map(Cookie::new)
}

/// To `erl`, the spaces on the cookie's line are part of it.
fn as_erl_reads(text: &str) -> Option<Cookie> {
    text.split(['\r', '\n']).find(|line| !line.trim().is_empty()).map(Cookie::new)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::{fs, thread};

    use super::*;

    #[test]
    fn nodes_that_start_together_make_one_private_cookie() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("clés/cookie");
        let source = Source::File(path.clone());
        let cookies = thread::scope(|scope| {
            let nodes = [(); 8].map(|()| scope.spawn(|| source.read_or_make().unwrap()));
            nodes.map(|node| node.join().unwrap())
        });
        assert!(cookies.iter().all(|cookie| cookie.expose() == cookies[0].expose()));
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }

    #[test]
    fn a_client_makes_no_cookie() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cookie");
        let error = Source::File(path.clone()).read().unwrap_err();
        assert!(matches!(error.0, Problem::Missing(_)) && !path.exists());
    }

    #[test]
    fn an_editor_does_not_change_the_cookie() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for saved in [&b"ab"[..], b"ab\n", b"\xef\xbb\xbfab\r\n", b"\xff\xfea\0b\0\r\0\n\0"] {
            fs::write(&file, saved).unwrap();
            assert_eq!(read_file(file.path(), trimmed).unwrap().expose(), "ab");
        }
        fs::write(&file, "\r\n").unwrap();
        assert!(matches!(read_file(file.path(), trimmed), Err(Problem::Empty(_))));
        fs::write(&file, b"a\0b\0").unwrap();
        assert!(read_file(file.path(), trimmed).unwrap_err().to_string().contains("as UTF-8"));
    }
}
