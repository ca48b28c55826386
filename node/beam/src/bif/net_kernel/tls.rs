//! The options of `-proto_dist inet_tls`. The carrier does the TLS itself, so an option of OTP's `ssl`
//! that it doesn't have is refused.

use trapline_builtins::distribution::{TlsEnd, TlsOptions};
use trapline_term::{Atom, Term, TermRef, atom};

use super::settings::Settings;
use crate::bif::prim_file::names::flatten_name;

impl Settings {
    pub(super) async fn tls(&self) -> Result<TlsOptions, String> {
        let (client, server) = (atom!("client"), atom!("server"));
        Ok(TlsOptions { client: self.tls_end(client).await?, server: self.tls_end(server).await? })
    }

    async fn tls_end(&self, role: Atom) -> Result<TlsEnd, String> {
        let (mut options, prefix) = (Vec::new(), format!("{}_", role.as_str()));
        for [name, value] in self.flag(atom!("ssl_dist_opt")).await.concat().as_chunks().0 {
            options.extend(name.strip_prefix(&prefix).map(|it| (it.into(), Term::charlist(value))));
        }
        // OTP's supervisor has read `-ssl_dist_optfile` into this table.
        let key = [atom!("ssl_dist_opts"), role];
        let rows: Option<Vec<(Atom, Term)>> = self.call(atom!("ets"), atom!("lookup"), &key).await;
        for (_, list) in rows.unwrap_or_default() {
            let list: Vec<(Atom, Term)> = list.to().map_err(|_| {
                format!("the {role} options in -ssl_dist_optfile are not a list of pairs")
            })?;
            options.extend(list.into_iter().map(|(name, value)| (name.as_str().to_owned(), value)));
        }
        let mut end = TlsEnd {
            verify_peer: role == atom!("client"),
            fail_if_no_peer_cert: true,
            versions: [true, false],
            ..TlsEnd::default()
        };
        // Of two values, the first counts.
        for (name, value) in options.iter().rev() {
            set(&mut end, name, value.as_ref()).ok_or_else(|| {
                format!("the TLS option {name} of the {role} is not supported, or its value isn't")
            })?;
        }
        Ok(end)
    }
}

fn set(end: &mut TlsEnd, name: &str, value: TermRef<'_>) -> Option<()> {
    let word = word(value);
    match (name, word.as_deref()) {
        ("certfile", Some(file)) => end.certfile = Some(file.into()),
        ("keyfile", Some(file)) => end.keyfile = Some(file.into()),
        ("cacertfile", Some(file)) => end.cacertfile = Some(file.into()),
        ("verify", Some("verify_peer")) => end.verify_peer = true,
        ("verify", Some("verify_none")) => end.verify_peer = false,
        ("fail_if_no_peer_cert", Some(switch)) => end.fail_if_no_peer_cert = switch.parse().ok()?,
        ("depth", Some(count)) => end.depth = Some(count.parse().ok()?),
        ("server_name_indication", Some(_)) => end.server_name_indication = word,
        ("versions", _) => {
            let atoms = value.as_list()?.map(|it| Some(it.as_atom()?.as_str().to_owned()));
            let named = atoms.collect::<Option<Vec<_>>>().or(word.map(|it| vec![it]))?;
            end.versions = ["tlsv1.2", "tlsv1.3"].map(|it| named.iter().any(|name| name == it));
            end.versions.contains(&true).then_some(())?;
        }
        // No session is renegotiated or resumed, and the rest tune OTP's own processes.
        ("secure_renegotiate" | "client_renegotiation" | "reuse_sessions", _)
        | ("hibernate_after" | "ktls" | "log_level", _) => {}
        _ => return None,
    }
    Some(())
}

/// A value as the command line would have it.
fn word(value: TermRef<'_>) -> Option<String> {
    let plain = value.as_int().map(|it| it.to_string()).or(value.as_str().map(str::to_owned));
    plain.or_else(|| flatten_name(value).ok())
}
