//! libpq's URLs. The driver parses them, but for the parameters of TLS, which it lacks.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

use super::tls::{Mode, Roots, Tls};
use crate::LocationError;
use crate::database::expand_home;

/// For each host, unless the URL has a `connect_timeout`.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Url {
    /// The URL without its password.
    shown: String,
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Url {
    /// `variable` reads the environment, which stands in for what the URL leaves out.
    pub(crate) fn parse(
        text: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, LocationError> {
        let (scheme, rest) =
            text.split_once("://").filter(|(scheme, _)| !scheme.contains(':')).ok_or(
                LocationError::new("a URL of PostgreSQL is written postgres://USER@HOST/DATABASE"),
            )?;
        // Where there are two readings, one of them would show a part of the password.
        let (user, rest) = match rest.split_once('@') {
            Some((user, rest)) if user.contains('?') || rest.contains('@') => {
                return Err(LocationError::new(
                    "the URL is ambiguous; in a user, password or parameter, write `@` as %40 and `?` as %3F",
                ));
            }
            Some((user, rest)) => {
                // A colon that is escaped by mistake still has the password behind it.
                let ends = [":", "%3A", "%3a"].iter().filter_map(|colon| user.find(colon));
                (format!("{}@", &user[..ends.min().unwrap_or(user.len())]), rest)
            }
            None => (String::new(), rest),
        };
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        let (mut shown, mut for_driver, mut for_tls) = (Vec::new(), Vec::new(), BTreeMap::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter
                .split_once('=')
                .ok_or(LocationError::new("a parameter of the URL has no `=`"))?;
            let key = decode(key);
            if key != "password" {
                shown.push(parameter);
            }
            if TLS_PARAMETERS.contains(&&*key) {
                for_tls.insert(key, decode(value));
            } else {
                for_driver.push(parameter);
            }
        }
        let shown = format!(
            "{scheme}://{user}{place}{}{}",
            if shown.is_empty() { "" } else { "?" },
            shown.join("&")
        );
        if decode(&shown).to_lowercase().contains("password=") {
            return Err(LocationError::new(
                "the URL's password goes in USER:PASSWORD@HOST, or in a parameter `password`",
            ));
        }

        let before_query = text.split('?').next().unwrap_or_default();
        let mut config: Config = format!("{before_query}?{}", for_driver.join("&"))
            .parse()
            .map_err(|error: tokio_postgres::Error| match error.source() {
                // The cause may quote a parameter's name, which a stray `&` makes out of a password.
                Some(cause) if !decode(query).to_lowercase().contains("password") => {
                    LocationError(format!("the URL is not valid: {cause}"))
                }
                _ => LocationError::new(
                    "the URL has a bad port or parameter; in a password, write `&` as %26",
                ),
            })?;
        if config.get_hosts().is_empty() {
            return Err(LocationError::new(
                "the URL names no host, as in postgres://USER@HOST/DATABASE",
            ));
        }

        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let mut tls = parse_tls(|key| {
            for_tls.get(key).cloned().or_else(|| variable(&format!("PG{}", key.to_uppercase())))
        })?;
        // A server speaks no TLS on its Unix socket.
        if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) {
            tls.mode = Mode::Disable;
        }
        config.ssl_mode(match tls.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        });
        if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("trapline");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        Ok(Self { shown, config, tls })
    }

    pub(crate) fn relative_to(mut self, folder: &Path) -> Self {
        let roots = if let Roots::File(file) = &mut self.tls.roots { Some(file) } else { None };
        for file in self.tls.identity.iter_mut().flatten().chain(roots) {
            *file = folder.join(&file);
        }
        self
    }

    /// The time for a usable connection: to try each host, and then to log in and migrate.
    pub(super) fn connect_timeout(&self) -> Duration {
        let each = self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        each.saturating_mul(self.config.get_hosts().len() as u32 + 1)
    }
}

fn parse_tls(setting: impl Fn(&str) -> Option<String>) -> Result<Tls, LocationError> {
    let roots = match setting("sslrootcert").as_deref() {
        None => Roots::Default,
        Some("system") => Roots::System,
        Some(file) => Roots::File(expand_home(file)?),
    };
    let mode = match (setting("sslmode").as_deref(), &roots) {
        (Some("verify-full"), _) | (None, Roots::System) => Mode::VerifyFull,
        (_, Roots::System) => {
            return Err(LocationError::new("sslrootcert=system needs sslmode=verify-full"));
        }
        (Some("verify-ca"), _) => Mode::VerifyCa,
        (Some("require"), _) => Mode::Require,
        (Some("prefer" | "allow") | None, _) => Mode::Prefer,
        (Some("disable"), _) => Mode::Disable,
        _ => {
            return Err(LocationError::new(
                "sslmode is one of disable, prefer, require, verify-ca and verify-full",
            ));
        }
    };
    let identity = match (setting("sslcert"), setting("sslkey")) {
        (None, None) => None,
        (Some(certificate), Some(key)) => Some([expand_home(&certificate)?, expand_home(&key)?]),
        _ => return Err(LocationError::new("sslcert and sslkey go together")),
    };
    Ok(Tls { mode, roots, identity })
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_stand_in_for_what_the_url_leaves_out() {
        let variables = BTreeMap::from([
            ("PGPASSWORD", "outer"),
            ("PGSSLMODE", "verify-ca"),
            ("PGSSLROOTCERT", "ca.pem"),
        ]);
        let parse = |text| {
            Url::parse(text, |name| variables.get(name).map(|value| value.to_string())).unwrap()
        };

        let url = parse("postgres://me@db/shop").relative_to(Path::new("/etc"));
        assert_eq!(url.config.get_password(), Some(&b"outer"[..]));
        assert!(
            url.tls
                == Tls {
                    mode: Mode::VerifyCa,
                    roots: Roots::File("/etc/ca.pem".into()),
                    identity: None
                }
        );

        let url = parse("postgres://me:in%40ner@db/shop?sslmode=verify-full&sslrootcert=system");
        assert_eq!(url.config.get_password(), Some(&b"in@ner"[..]));
        assert!(url.tls == Tls { mode: Mode::VerifyFull, roots: Roots::System, identity: None });
    }
}
