//! How a store is named.

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use crate::Store;
#[cfg(feature = "postgres")]
use crate::postgres;
#[cfg(feature = "sqlite")]
use crate::sqlite;

/// Where a store is: `sqlite:PATH`, `postgres://…` or `postgresql://…`.
///
/// `Display` and `Debug` leave any password out.
#[derive(Clone, PartialEq, Eq)]
pub struct Location(Place);

#[derive(Clone, PartialEq, Eq)]
enum Place {
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Url>),
    #[cfg(feature = "sqlite")]
    Sqlite(std::path::PathBuf),
}

/// Why a text names no store. It never quotes the text, which may hold a password anywhere.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LocationError(pub(crate) String);

impl LocationError {
    pub(crate) fn new(message: &str) -> Self {
        Self(message.into())
    }

    #[cfg(not(all(feature = "postgres", feature = "sqlite")))]
    fn missing(feature: &str) -> Self {
        Self(format!(
            "this program was built without that store; build it with Trapline's feature `{feature}`"
        ))
    }
}

impl Location {
    /// The file `trapline/<cluster>.sqlite` in the user's data folder, which is `XDG_DATA_HOME` or
    /// else `~/.local/share`.
    pub fn default_for(cluster: &str) -> Result<Self, LocationError> {
        if cluster.contains(['/', '\0']) {
            return Err(LocationError(format!(
                "the cluster's name {cluster:?} can't be a file's name"
            )));
        }
        cfg_select! {
            feature = "sqlite" => sqlite::default_path(cluster).map(Place::Sqlite).map(Self),
            _ => Err(LocationError::missing("sqlite")),
        }
    }

    /// Takes its relative paths to start at `folder`, as those in a config file do.
    #[must_use]
    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), expect(unused_variables))]
    pub fn relative_to(self, folder: &Path) -> Self {
        match self.0 {
            #[cfg(feature = "postgres")]
            Place::Postgres(url) => Self(Place::Postgres(Box::new(url.relative_to(folder)))),
            #[cfg(feature = "sqlite")]
            Place::Sqlite(path) => Self(Place::Sqlite(folder.join(path))),
        }
    }

    /// The store there. Its first request makes the file or the connections, and the tables. If
    /// that fails, the next request tries again.
    ///
    /// From then on the store fails each request while another has taken its place.
    pub fn open(&self) -> Arc<dyn Store> {
        match self.0 {
            #[cfg(feature = "postgres")]
            Place::Postgres(ref url) => {
                Arc::new(postgres::Postgres::new(url, postgres::MIGRATIONS))
            }
            #[cfg(feature = "sqlite")]
            Place::Sqlite(ref path) => Arc::new(sqlite::Sqlite::new(path, sqlite::MIGRATIONS)),
        }
    }
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(text: &str) -> Result<Self, LocationError> {
        match text.split_once(':') {
            #[cfg(feature = "postgres")]
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self(Place::Postgres(Box::new(postgres::Url::parse(text, |name| {
                    std::env::var(name).ok()
                })?))))
            }
            #[cfg(not(feature = "postgres"))]
            Some(("postgres" | "postgresql", _)) => Err(LocationError::missing("postgres")),
            #[cfg(feature = "sqlite")]
            Some(("sqlite", path)) => sqlite::parse_path(path).map(Place::Sqlite).map(Self),
            #[cfg(not(feature = "sqlite"))]
            Some(("sqlite", _)) => Err(LocationError::missing("sqlite")),
            _ => Err(LocationError::new(
                "a store is named sqlite:PATH or postgres://USER@HOST/DATABASE",
            )),
        }
    }
}

impl fmt::Display for Location {
    #[cfg_attr(not(any(feature = "postgres", feature = "sqlite")), expect(unused_variables))]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            #[cfg(feature = "postgres")]
            Place::Postgres(ref url) => url.fmt(f),
            #[cfg(feature = "sqlite")]
            Place::Sqlite(ref path) => write!(f, "sqlite:{}", path.display()),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.to_string()).finish()
    }
}
